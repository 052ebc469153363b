package member

import (
	"net"
	"net/http"
	"testing"
)

// The members of these tests gossip only when told to.
func serve(t *testing.T) *Member {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	m := open(t, Config{Directory: t.TempDir(), Address: listener.Addr().String()})
	go http.Serve(listener, m.Mux)
	return m
}

func open(t *testing.T, config Config) *Member {
	m, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func count(m *Member, prefix string) (n int) {
	m.Update(func(s *State, _ []Peer) { n = len(All[any](s, prefix)) })
	return n
}

func TestWritesMergeAndOutliveTheProcess(t *testing.T) {
	a, b := serve(t), serve(t)
	a.Update(func(s *State, _ []Peer) { s.Found(); s.Set("row/a", 1) })
	b.Update(func(s *State, _ []Peer) { s.Set("row/b", 2) })
	if err := a.exchange(b.config.Address); err != nil {
		t.Fatal(err)
	}
	again := open(t, b.config)
	if count(a, "row/") != 2 || count(again, "row/") != 2 || again.Disk != b.Disk || again.digest != a.digest {
		t.Fatalf("%s differs from %s", encode(a.file), encode(again.file))
	}
	if len(a.Sync()) != 1 {
		t.Fatal("the peer is not live")
	}
	b.Leave()
	if len(a.Sync()) != 0 {
		t.Fatal("the peer is live after it left")
	}
}

func TestSecondInitialisationIsAViolation(t *testing.T) {
	a, b := serve(t), serve(t)
	a.Update(func(s *State, _ []Peer) { s.Found() })
	b.Update(func(s *State, _ []Peer) { s.Found() })
	if a.exchange(b.config.Address) == nil || count(a, "violation/") != 1 {
		t.Fatal("two databases merged")
	}
}

func TestOnlyANeededDiskIsMissed(t *testing.T) {
	for violations, prepare := range []func(*State){func(s *State) { s.ReleaseDisk("old") }, func(*State) {}} {
		a, b := serve(t), serve(t)
		a.Update(func(s *State, _ []Peer) { s.NeedDisk("old", b.config.Address); prepare(s) })
		if err := b.exchange(a.config.Address); err != nil || count(b, "violation/") != violations {
			t.Fatalf("want %d violations: %v, %s", violations, err, encode(b.file))
		}
	}
}
