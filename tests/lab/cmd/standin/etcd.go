package main

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"

	"drover.dev/lab/internal/kube"
)

// answersLabel makes a pod answer as a healthy etcd of one member without TLS, on a loopback address of its own.
const answersLabel = "lab.drover.dev/answers"

type members struct {
	mutex   sync.Mutex
	serving map[kube.Key]*member
}

type member struct {
	uid, address string
	server       *http.Server
}

// start returns the pod's address, or "" if it is to have none.
func (m *members) start(p *pod) (string, error) {
	if p.Labels[answersLabel] == "" || p.Spec.stuck() {
		return "", nil
	}
	m.mutex.Lock()
	known := m.serving[p.Key()]
	m.mutex.Unlock()
	if known != nil && known.uid == p.UID {
		return known.address, nil
	}
	m.stop(p.Key())

	// An address that another pod or lab has is refused, and the queue tries again.
	address := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	listener, err := net.Listen("tcp", address+":2379")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: gateway(p)}
	go server.Serve(listener)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.serving[p.Key()] = &member{p.UID, address, server}
	return address, nil
}

func (m *members) stop(key kube.Key) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if known := m.serving[key]; known != nil {
		known.server.Close()
		delete(m.serving, key)
	}
}

// gateway answers the three calls of a health check, and those that make users. Ids come from the name, so they outlast the pod.
func gateway(p *pod) http.Handler {
	host := fmt.Sprintf("%s.%s.%s.svc.cluster.local", p.Name, p.Spec.Subdomain, p.Namespace)
	digest := fnv.New64a()
	digest.Write([]byte(host))
	id := fmt.Sprint(digest.Sum64())
	header := kube.Map{"cluster_id": id, "member_id": id}

	mux := http.NewServeMux()
	for path, reply := range map[string]kube.Map{
		"/v3/maintenance/status": {"header": header, "leader": id, "dbSize": "20480", "dbSizeInUse": "20480"},
		"/v3/kv/range":           {"header": header},
		"/v3/auth/user/add":      {"header": header},
		"/v3/auth/user/grant":    {"header": header},
		"/v3/cluster/member/list": {"header": header, "members": []kube.Map{
			{"ID": id, "name": p.Name, "peerURLs": []string{"http://" + host + ":2380"}},
		}},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { json.NewEncoder(w).Encode(reply) })
	}
	return mux
}
