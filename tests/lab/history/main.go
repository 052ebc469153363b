// History runs clients of an etcd cluster with etcd's own library, records what they ask and hear, and has Porcupine
// judge that record. It works in a directory with the files of Secret N-client, and answers in JSON:
//
//	/acknowledged  how many puts etcd has acknowledged
//	/works         whether a write and a read get through now
//	/verdict       reads every key, then judges all so far: Ok, Illegal (see illegal.html), or Unknown
//	/hashes        each member's HashKV at one revision
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const clients = 4

func main() {
	listen := flag.String("listen", "", "the address to answer on")
	seed := flag.Uint64("seed", 1, "decides what each client asks")
	flag.Parse()

	record := &recorder{began: time.Now()}
	for id := range clients {
		go record.run(connect(), id, *seed)
	}
	client := connect()
	route("/acknowledged", func() (any, error) {
		_, acknowledged := record.soFar()
		return acknowledged, nil
	})
	route("/works", func() (any, error) { return works(client), nil })
	route("/verdict", func() (any, error) { return verdict(client, record) })
	route("/hashes", func() (any, error) { return hashes(client) })
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func route(path string, handle func() (any, error)) {
	http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		if result, err := handle(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if err := json.NewEncoder(w).Encode(result); err != nil {
			log.Print(err)
		}
	})
}

func connect() *etcd.Client {
	endpoints, err := os.ReadFile("endpoints")
	if err != nil {
		log.Fatal(err)
	}
	tls, err := transport.TLSInfo{CertFile: "tls.crt", KeyFile: "tls.key", TrustedCAFile: "ca.crt"}.ClientConfig()
	if err != nil {
		log.Fatal(err)
	}
	// By default gRPC waits up to two minutes to dial again, and would miss a member's short return.
	eager := backoff.DefaultConfig
	eager.MaxDelay = 2 * time.Second
	client, err := etcd.New(etcd.Config{
		Endpoints: strings.Split(string(endpoints), ","), TLS: tls, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: patience,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: eager, MinConnectTimeout: patience})},
	})
	if err != nil {
		log.Fatal(err)
	}
	return client
}

// works tries twice, since the library sends a request to one member, which may be the one that hangs.
func works(client *etcd.Client) bool {
	value := time.Now().String()
	for range 2 {
		if _, err := send(client, request{verb: put, key: "probe", value: value}); err != nil {
			continue
		}
		if held, err := send(client, request{verb: get, key: "probe"}); err == nil && held == value {
			return true
		}
	}
	return false
}

func verdict(client *etcd.Client, record *recorder) (porcupine.CheckResult, error) {
	for number := range keys {
		if !record.ask(client, clients, request{verb: get, key: keyName(number)}).answered {
			return "", fmt.Errorf("%s cannot be read", keyName(number))
		}
	}
	history, _ := record.soFar()
	result, details := porcupine.CheckOperationsVerbose(registers, withoutUnseen(history), time.Minute)
	if result == porcupine.Illegal {
		if err := porcupine.VisualizePath(registers, details, "illegal.html"); err != nil {
			log.Print(err)
		}
	}
	return result, nil
}

func hashes(client *etcd.Client) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	defer cancel()
	members, err := client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	now, err := client.Get(ctx, "probe")
	if err != nil {
		return nil, err
	}
	result := map[string]string{}
	for _, member := range members.Members {
		if len(member.ClientURLs) == 0 {
			return nil, fmt.Errorf("member %x has not started", member.ID)
		}
		reply, err := client.HashKV(ctx, member.ClientURLs[0], now.Header.Revision)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name, err)
		}
		result[member.Name] = fmt.Sprintf("%08x after revision %d", reply.Hash, reply.CompactRevision)
	}
	return result, nil
}
