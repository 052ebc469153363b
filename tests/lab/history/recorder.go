package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/api/v3/mvccpb"
	etcd "go.etcd.io/etcd/client/v3"
)

const (
	keys     = 4
	patience = 3 * time.Second
)

func keyName(number int) string { return fmt.Sprint("register-", number) }

type recorder struct {
	began        time.Time
	mutex        sync.Mutex
	history      []porcupine.Operation // with the requests under way, as unanswered
	acknowledged int                   // puts
}

// run is one client's life.
func (r *recorder) run(client *etcd.Client, id int, seed uint64) {
	dice, last := rand.New(rand.NewPCG(seed, uint64(id))), map[string]string{}
	for number := 0; ; number++ {
		key := keyName(dice.IntN(keys))
		next := request{verb(dice.IntN(3)), key, fmt.Sprint(id, "-", number), last[key]}
		if a := r.ask(client, id, next); a.answered {
			last[key] = a.before
		}
		time.Sleep(time.Duration(dice.IntN(300)) * time.Millisecond)
	}
}

func (r *recorder) ask(client *etcd.Client, id int, next request) answer {
	r.mutex.Lock()
	index := len(r.history)
	r.history = append(r.history, porcupine.Operation{
		ClientId: id, Input: next, Output: answer{}, Call: int64(time.Since(r.began)), Return: never,
	})
	r.mutex.Unlock()

	before, err := send(client, next)
	if err != nil {
		return answer{} // even a refusal for lack of space may come after the write
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history[index].Output, r.history[index].Return = answer{before, true}, int64(time.Since(r.began))
	if next.verb == put {
		r.acknowledged++
	}
	return answer{before, true}
}

func (r *recorder) soFar() (history []porcupine.Operation, acknowledged int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.history), r.acknowledged
}

// send returns what the key held before.
func send(client *etcd.Client, r request) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	switch r.verb {
	case get:
		reply, err := client.Get(ctx, r.key)
		if err != nil {
			return "", err
		}
		return valueOf(reply.Kvs), nil
	case put:
		reply, err := client.Put(ctx, r.key, r.value, etcd.WithPrevKV())
		if err != nil || reply.PrevKv == nil {
			return "", err
		}
		return string(reply.PrevKv.Value), nil
	}
	holds := etcd.Compare(etcd.Value(r.key), "=", r.expected)
	if r.expected == "" {
		holds = etcd.Compare(etcd.Version(r.key), "=", 0)
	}
	reply, err := client.Txn(ctx).If(holds).Then(etcd.OpGet(r.key), etcd.OpPut(r.key, r.value)).Else(etcd.OpGet(r.key)).Commit()
	if err != nil {
		return "", err
	}
	return valueOf(reply.Responses[0].GetResponseRange().Kvs), nil
}

func valueOf(pairs []*mvccpb.KeyValue) string {
	if len(pairs) == 0 {
		return ""
	}
	return string(pairs[0].Value)
}
