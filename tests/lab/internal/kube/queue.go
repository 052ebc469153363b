package kube

import (
	"log"
	"sync"
	"time"
)

const (
	// A burst of events for one key becomes one run, by which time the caches show the last run's writes.
	settleDelay = 100 * time.Millisecond
	retryDelay  = time.Second
)

// Queue runs a function for each key that is added, never twice at once for the same key.
type Queue struct {
	ready chan Key
	mutex sync.Mutex
	dirty map[Key]bool // present: waiting or running; true: has news that no run has seen
}

// NewQueue returns a queue that collects keys until Start.
func NewQueue() *Queue {
	return &Queue{ready: make(chan Key), dirty: map[Key]bool{}}
}

// Add never blocks.
func (q *Queue) Add(key Key) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if _, present := q.dirty[key]; !present {
		q.schedule(key, settleDelay)
	}
	q.dirty[key] = true
}

// Start runs reconcile in the background. A key that fails is tried again.
func (q *Queue) Start(workers int, reconcile func(Key) error) {
	for range workers {
		go func() {
			for key := range q.ready {
				q.mutex.Lock()
				q.dirty[key] = false
				q.mutex.Unlock()
				q.finish(key, reconcile(key))
			}
		}()
	}
}

func (q *Queue) finish(key Key, err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	switch {
	case err != nil:
		log.Printf("%s/%s: %v", key.Namespace, key.Name, err)
		q.schedule(key, retryDelay)
	case q.dirty[key]:
		q.schedule(key, settleDelay)
	default:
		delete(q.dirty, key)
	}
}

func (q *Queue) schedule(key Key, delay time.Duration) {
	time.AfterFunc(delay, func() { q.ready <- key })
}
