// Package member is what the stand-ins of databases share: a disk with an identity, calls over mutual TLS, one state
// document that is gossiped between peers, liveness, and a record of violations. It is no consensus protocol: a
// stand-in counts its live peers before it accepts a write, and calls Sync before it acknowledges one.
//
//	m, err := member.Open(member.Config{Directory: store, Address: self, Seeds: peers, Credentials: credentials})
//	member.Handle(m.Mux, "/init", ...)
//	err = m.Start(":26258")
//	m.Run(func() { m.Update(repair) }) // until SIGTERM
//	m.Leave()
package member

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// tests/e2e/harness/standin.py reads this file too.
const (
	fileName   = "standin.json"
	fileFormat = 1
)

type file struct {
	Format int
	Disk   string
	Known  map[string]bool // the addresses of all peers ever met
	State  *State
}

type Config struct {
	Directory   string   // on the claim; empty for a member without a disk
	Address     string   // the host:port at which peers reach this member
	Seeds       []string // the addresses of some peers; they tell of the others
	Protocol    string   // members whose protocols differ cannot talk to each other
	Credentials *Credentials
	Info        any // see SetInfo
}

type Member struct {
	Disk   string // random, and new with every empty directory
	Mux    *http.ServeMux
	Client *Client

	config Config
	mutex  sync.Mutex
	file   file
	digest string
	self   Peer
	peers  map[string]Peer // by address
	busy   map[string]bool
}

func Open(config Config) (*Member, error) {
	m := &Member{
		Mux:    http.NewServeMux(),
		Client: config.Credentials.Client(),
		config: config,
		file:   file{fileFormat, rand.Text(), map[string]bool{}, &State{Entries: map[string]entry{}}},
		peers:  map[string]Peer{},
		busy:   map[string]bool{},
	}
	if err := m.load(); err != nil {
		return nil, err
	}
	m.Disk, m.file.State.writer = m.file.Disk, m.file.Disk
	m.self = Peer{Disk: m.Disk, Address: config.Address, Info: encode(config.Info), Started: time.Now()}
	Handle(m.Mux, gossipPath, m.answer)
	return m, m.save()
}

func (m *Member) load() error {
	if m.config.Directory == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(m.config.Directory, fileName))
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(m.config.Directory, 0o770)
	}
	if err == nil {
		err = json.Unmarshal(text, &m.file)
	}
	if err == nil && m.file.Format != fileFormat {
		err = fmt.Errorf("%s has format %d", fileName, m.file.Format)
	}
	return err
}

func (m *Member) save() error {
	sum := sha256.Sum256(encode(m.file.State))
	m.digest, m.file.State.changed = hex.EncodeToString(sum[:8]), false
	if m.config.Directory == "" {
		return nil
	}
	path := filepath.Join(m.config.Directory, fileName)
	if err := os.WriteFile(path+".new", encode(m.file), 0o660); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Update lends the state to use, to read or to change, with the live members (this one among them) ordered by address.
// It holds a lock, so use must not call the member's methods.
func (m *Member) Update(use func(s *State, live []Peer)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	use(m.file.State, m.live())
	if m.file.State.changed {
		if err := m.save(); err != nil {
			log.Fatal(err)
		}
	}
}

// Start serves Mux, to peers and to other clients with a certificate, and gossips from then on.
func (m *Member) Start(listen string) error {
	listener, err := m.config.Credentials.Listen(listen, tls.RequireAndVerifyClientCert)
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, m.Mux)) }()
	go m.gossip()
	return nil
}

// Run calls tick once a second, and returns on SIGTERM.
func (m *Member) Run(tick func()) {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	for ctx.Err() == nil {
		tick()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
