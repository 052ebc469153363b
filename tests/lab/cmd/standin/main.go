// Standin plays StatefulSet controller, scheduler, kubelet, volume binder and Job controller for tests of many
// clusters. Nothing runs: pods turn Ready without an IP (but see answersLabel), and Jobs complete without a pod.
package main

import (
	"flag"
	"log"
	"sync"

	"drover.dev/lab/internal/kube"
)

type standin struct {
	client *kube.Client
	sets   *kube.Cache[*statefulSet]
	pods   *kube.Cache[*pod]
	claims *kube.Cache[*kube.Claim]
	jobs   *kube.Cache[*job]

	members members

	mutex    sync.Mutex
	ordinals map[kube.Key]map[int]bool // by StatefulSet, every ordinal that a pod has been seen with
}

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the lab's kubeconfig")
	flag.Parse()
	client, err := kube.Connect(*kubeconfig, "lab-standin")
	if err != nil {
		log.Fatal(err)
	}

	s := &standin{client: client, ordinals: map[kube.Key]map[int]bool{}}
	s.members.serving = map[kube.Key]*member{}
	sets, pods, claims, jobs := kube.NewQueue(), kube.NewQueue(), kube.NewQueue(), kube.NewQueue()
	s.sets = kube.Watch(client, kube.StatefulSets, func(set *statefulSet) { sets.Add(set.Key()) })
	s.claims = kube.Watch(client, kube.Claims, func(claim *kube.Claim) { claims.Add(claim.Key()) })
	s.jobs = kube.Watch(client, kube.Jobs, func(j *job) { jobs.Add(j.Key()) })
	s.pods = kube.Watch(client, kube.Pods, func(p *pod) {
		pods.Add(p.Key())
		if set, ok := s.noteOrdinal(p); ok {
			sets.Add(set)
		}
	})

	sets.Start(4, s.reconcileSet)
	pods.Start(4, s.runPod)
	claims.Start(2, s.bindClaim)
	jobs.Start(1, s.completeJob)
	select {}
}
