// Baseline is what Drover is measured against: the creation pipeline of a default SeaweedFS cluster on
// controller-runtime, tuned as docs/benchmark.md describes. It makes the same objects and status as Drover.
package main

import (
	"flag"
	"log"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var requests = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "baseline_requests_total", Help: "Requests to the API server, other than for the Lease.",
}, []string{"method"})

type countingTransport struct{ next http.RoundTripper }

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.Contains(request.URL.Path, "/leases") {
		requests.WithLabelValues(request.Method).Inc()
	}
	return t.next.RoundTrip(request)
}

func cacheOptions() cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{labelManagedBy: "drover"})}
	return cache.Options{
		DefaultTransform:             cache.TransformStripManagedFields(),
		DefaultUnsafeDisableDeepCopy: ptr.To(true),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: ours, &corev1.ConfigMap{}: ours, &corev1.Service{}: ours, &corev1.Pod{}: ours,
			&appsv1.StatefulSet{}: ours, &policyv1.PodDisruptionBudget{}: ours, &networkingv1.NetworkPolicy{}: ours,
		},
	}
}

var fleetNamespace string

func run(kubeContext, address string) error {
	rest, err := config.GetConfigWithContext(kubeContext)
	if err != nil {
		return err
	}
	rest.QPS = -1
	rest.DisableCompression = true // dearer than the bytes that it saves, near the server
	rest.UserAgent = "drover-baseline"
	rest.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next} })
	metrics.Registry.MustRegister(requests)

	types := runtime.NewScheme()
	if err := scheme.AddToScheme(types); err != nil {
		return err
	}
	addClusterTypes(types)
	manager, err := ctrl.NewManager(rest, ctrl.Options{
		Scheme:                        types,
		Cache:                         cacheOptions(),
		Metrics:                       server.Options{BindAddress: address},
		LeaderElection:                true,
		LeaderElectionID:              "drover",
		LeaderElectionNamespace:       fleetNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	if err := addReconciler(manager); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	kubeContext := flag.String("context", "", "the kubeconfig's context")
	flag.StringVar(&fleetNamespace, "namespace", "default", "of its Lease")
	address := flag.String("http", "0", "where to serve /metrics")
	flag.Parse() // controller-runtime adds --kubeconfig
	ctrl.SetLogger(zap.New())
	if err := run(*kubeContext, *address); err != nil {
		log.Fatal(err)
	}
}
