package main

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var reconciled = prometheus.NewGauge(prometheus.GaugeOpts{
	Name: "baseline_clusters", Help: "Clusters that this process has reconciled to the end at least once.",
})

type reconciler struct {
	store  store
	events events.EventRecorder
	seen   sync.Map
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// Only events that can change the outcome start a reconcile.
func addReconciler(manager ctrl.Manager) error {
	metrics.Registry.MustRegister(reconciled)
	r := &reconciler{store: store{client: manager.GetClient()}, events: manager.GetEventRecorder("drover.dev/baseline")}
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
		key := client.ObjectKey{Namespace: child.GetNamespace(), Name: child.GetLabels()[labelCluster]}
		return []ctrl.Request{{NamespacedName: key}}
	})
	readiness := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return isReady(e.Object.(*corev1.Pod)) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return isReady(e.ObjectOld.(*corev1.Pod)) != isReady(e.ObjectNew.(*corev1.Pod))
		},
	}
	newSpec := predicate.GenerationChangedPredicate{}
	notOurs := predicate.NewPredicateFuncs(r.store.isNews)
	notOurs.DeleteFunc = func(e event.DeleteEvent) bool { r.store.isNews(e.Object); return true }
	return ctrl.NewControllerManagedBy(manager).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		For(&DroverCluster{}, builder.WithPredicates(notOurs, newSpec)).
		Watches(&corev1.Secret{}, byLabel, builder.WithPredicates(notOurs)).
		Watches(&corev1.ConfigMap{}, byLabel, builder.WithPredicates(notOurs)).
		Watches(&corev1.Service{}, byLabel, builder.WithPredicates(notOurs)).
		Watches(&appsv1.StatefulSet{}, byLabel, builder.WithPredicates(notOurs, newSpec)).
		Watches(&policyv1.PodDisruptionBudget{}, byLabel, builder.WithPredicates(notOurs, newSpec)).
		Watches(&networkingv1.NetworkPolicy{}, byLabel, builder.WithPredicates(notOurs, newSpec)).
		Watches(&corev1.Pod{}, byLabel, builder.WithPredicates(readiness)).
		Complete(r)
}

func (r *reconciler) ensureRole(ctx context.Context, c *DroverCluster, role *role, pods census) error {
	var wanted []child
	if role != gateway {
		wanted = append(wanted, c.peerService(role))
	}
	if role.clientPorts > 0 {
		wanted = append(wanted, c.clientService(role))
	}
	if role == master {
		wanted = append(wanted, c.configMap())
	}
	if role == filer {
		wanted = append(wanted, c.guardConfigMap(c.Status.Formed || pods.ready[filer] > 0))
	}
	wanted = append(wanted, c.statefulSet(role))
	if role.replicas > 1 {
		wanted = append(wanted, c.disruptionBudget(role))
	}
	for _, object := range wanted {
		if err := r.store.ensure(ctx, c, object); err != nil {
			return err
		}
	}
	return nil
}

// converge returns the role whose pods the cluster waits for, or nil.
func (r *reconciler) converge(ctx context.Context, c *DroverCluster, pods census) (*role, error) {
	identity, err := r.store.ensureSecret(ctx, c, "identity", c.identity)
	if err != nil {
		return nil, err
	}
	if err := r.store.ensure(ctx, c, c.networkPolicy()); err != nil {
		return nil, err
	}
	_, err = r.store.ensureSecret(ctx, c, "server-tls", func() (*corev1.Secret, error) { return c.serverSecret(identity) })
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		if err := r.ensureRole(ctx, c, role, pods); err != nil {
			return nil, err
		}
		if pods.ready[role] < role.replicas {
			return role, nil
		}
	}
	_, err = r.store.ensureSecret(ctx, c, "client", func() (*corev1.Secret, error) { return c.clientSecret(identity) })
	return nil, err
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	found, err := r.store.get(ctx, request.NamespacedName, &DroverCluster{})
	if found == nil {
		return ctrl.Result{}, err
	}
	c := found.(*DroverCluster)
	pods, err := takeCensus(ctx, r.store.client, c)
	if err != nil {
		return ctrl.Result{}, err
	}
	awaited, err := r.converge(ctx, c, pods)
	if err != nil {
		return ctrl.Result{}, err
	}

	// Progress within a phase is not worth a write.
	status := c.describe(pods, awaited)
	isProgress := awaited != nil && status.Phase == c.Status.Phase && c.Generation == c.Status.ObservedGeneration
	if !isProgress && !equality.Semantic.DeepEqual(status, c.Status) {
		updated := c.deepCopy()
		updated.Status = status
		if err := r.store.client.Status().Update(ctx, updated); err != nil {
			return ctrl.Result{}, err
		}
		r.store.remember(ctx, updated)
		if awaited == nil && c.Status.Phase != status.Phase {
			r.events.Eventf(updated, nil, corev1.EventTypeNormal, "Ready", "Reconcile", inEffect)
		}
	}
	if _, known := r.seen.LoadOrStore(c.UID, nil); !known {
		reconciled.Inc()
	}
	return ctrl.Result{}, nil
}
