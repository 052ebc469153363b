// Policies gives the verdicts of kube-network-policies on the packets in a netfilter queue. That project's own command
// runs only in a pod.
//
// Its controller fills the queue with an nftables expression that some kernels lack, and then logs a failure. The lab
// fills the queue with an iptables rule, so nothing depends on that.
package main

import (
	"context"
	"flag"
	"log"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kube-network-policies/pkg/networkpolicy"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the lab's kubeconfig")
	queue := flag.Int("queue", 100, "the number of the netfilter queue")
	flag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	client := kubernetes.NewForConfigOrDie(config)
	watches := informers.NewSharedInformerFactory(client, 0)
	core := watches.Core().V1()
	controller, err := networkpolicy.NewController(
		client, watches.Networking().V1().NetworkPolicies(), core.Namespaces(), core.Pods(), nil, nil, nil, nil,
		networkpolicy.Config{QueueID: *queue, NodeName: "lab"})
	if err != nil {
		log.Fatal(err)
	}
	watches.Start(nil)
	log.Fatal(controller.Run(context.Background()))
}
