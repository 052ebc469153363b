package member

import (
	"cmp"
	"encoding/json"
	"log"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	gossipPath    = "/member/gossip"
	gossipPeriod  = time.Second
	gossipTimeout = 3 * time.Second
	// Long, so that a busy machine kills nobody. A member that stops in good order says so at once.
	silenceLimit = 12 * time.Second
)

// A Peer is a running process, as it last described itself.
type Peer struct {
	Disk    string
	Address string
	Info    json.RawMessage
	Started time.Time
	Changes int // orders the descriptions from one process
	Left    bool

	heard time.Time
}

// InfoOf decodes what the peer gave to SetInfo.
func InfoOf[T any](peer Peer) (info T) {
	if err := json.Unmarshal(peer.Info, &info); err != nil {
		panic(err)
	}
	return info
}

type message struct {
	From     Peer
	To       string // an IP address may have passed to another pod
	Protocol string
	Live     []string
	Digest   string
	State    json.RawMessage // empty unless the digests differ
}

// SetInfo replaces what peers see of this process, such as its version, its role or that it is draining.
func (m *Member) SetInfo(info any) {
	m.Update(func(*State, []Peer) { m.self.Info, m.self.Changes = encode(info), m.self.Changes+1 })
}

// SetSeeds replaces the configured seeds.
func (m *Member) SetSeeds(seeds []string) {
	m.Update(func(*State, []Peer) { m.config.Seeds = seeds })
}

// Leave tells the peers that this process is gone.
func (m *Member) Leave() {
	m.Update(func(*State, []Peer) { m.self.Left, m.self.Changes = true, m.self.Changes+1 })
	m.Sync()
}

// Sync exchanges state with every live peer now, and returns those that answered.
func (m *Member) Sync() []Peer {
	var peers []Peer
	m.Update(func(_ *State, live []Peer) { peers = live })
	var group sync.WaitGroup
	for i, peer := range peers {
		group.Go(func() { peers[i].Left = peer.Address == m.config.Address || m.exchange(peer.Address) != nil })
	}
	group.Wait()
	return slices.DeleteFunc(peers, func(peer Peer) bool { return peer.Left })
}

func (m *Member) live() []Peer {
	live := []Peer{m.self}
	for _, peer := range m.peers {
		if !peer.Left && time.Since(peer.heard) < silenceLimit {
			live = append(live, peer)
		}
	}
	slices.SortFunc(live, func(a, b Peer) int { return cmp.Compare(a.Address, b.Address) })
	return live
}

func (m *Member) gossip() {
	var failures sync.Map // the last one of each address, so that it is logged once
	for ; ; time.Sleep(gossipPeriod) {
		for _, address := range m.takeDue() {
			go func() {
				err := m.exchange(address)
				if err == nil {
					failures.Delete(address)
				} else if last, _ := failures.Swap(address, err.Error()); last != err.Error() {
					log.Printf("cannot reach %s: %v", address, err)
				}
				m.Update(func(*State, []Peer) { delete(m.busy, address) })
			}()
		}
	}
}

// An exchange serves both sides, so a peer that called lately is not called.
func (m *Member) takeDue() (due []string) {
	m.Update(func(*State, []Peer) {
		for _, address := range slices.AppendSeq(slices.Clone(m.config.Seeds), maps.Keys(m.file.Known)) {
			if address != m.config.Address && !m.busy[address] && time.Since(m.peers[address].heard) > gossipPeriod {
				m.busy[address] = true
				due = append(due, address)
			}
		}
	})
	return due
}

func (m *Member) exchange(address string) error {
	var reply message
	for range 2 {
		request := m.compose(address, reply.Digest)
		reply = message{}
		if err := m.Client.Call(address, gossipPath, gossipTimeout, request, &reply); err != nil {
			return err
		}
		if err := m.hear(reply); err != nil || reply.Digest == request.Digest {
			return err
		}
	}
	return nil
}

func (m *Member) answer(_ string, request message) (message, error) {
	if request.To != m.config.Address {
		return message{}, Refusal("this is " + m.config.Address)
	}
	err := m.hear(request)
	return m.compose(request.From.Address, request.Digest), err
}

// compose takes the receiver's digest, or "" before that is known.
func (m *Member) compose(to, digest string) (out message) {
	m.Update(func(s *State, live []Peer) {
		out = message{From: m.self, To: to, Protocol: m.config.Protocol, Digest: m.digest}
		for _, peer := range live {
			out.Live = append(out.Live, peer.Address)
		}
		if digest != "" && digest != m.digest {
			out.State = encode(s)
		} else {
			out.State = encode(State{})
		}
	})
	return out
}

func (m *Member) hear(in message) (err error) {
	if in.Protocol != m.config.Protocol {
		return Refusal("incompatible protocols " + in.Protocol + " and " + m.config.Protocol)
	}
	var theirs State
	if err := json.Unmarshal(in.State, &theirs); err != nil {
		return err
	}
	m.Update(func(s *State, _ []Peer) {
		if err = s.merge(&theirs); err != nil {
			return
		}
		old, peer := m.peers[in.From.Address], in.From
		if cmp.Or(peer.Started.Compare(old.Started), peer.Changes-old.Changes) >= 0 {
			peer.heard = time.Now()
			m.peers[peer.Address] = peer
			s.checkDisk(peer.Disk, peer.Address)
		}
		for _, address := range in.Live {
			s.changed = s.changed || !m.file.Known[address]
			m.file.Known[address] = true
		}
	})
	return err
}
