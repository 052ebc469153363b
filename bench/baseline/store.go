package main

import (
	"context"
	"maps"
	"reflect"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type child interface {
	client.Object
	marshaler
}

// store is the manager's cache, plus the replies to writes that it has yet to show. A cache that lags thus causes no
// repeated write, and the echo of a write no reconcile.
type store struct {
	client  client.Client
	written sync.Map // by objectKey
}

type objectKey struct {
	kind reflect.Type
	name client.ObjectKey
}

func keyOf(object client.Object) objectKey {
	return objectKey{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

func emptyLike(object client.Object) client.Object {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
}

func versionOf(object client.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

func (s *store) remember(ctx context.Context, object client.Object) {
	s.written.Store(keyOf(object), object)
	// The watch may have been quicker than the reply.
	if cached := emptyLike(object); s.client.Get(ctx, client.ObjectKeyFromObject(object), cached) == nil {
		s.isNews(cached)
	}
}

// isNews takes note of an object that has reached the cache, and says whether someone else wrote it.
func (s *store) isNews(cached client.Object) bool {
	written, found := s.written.Load(keyOf(cached))
	if !found {
		return true
	}
	ours := versionOf(written.(client.Object))
	if versionOf(cached) >= ours {
		s.written.CompareAndDelete(keyOf(cached), written)
	}
	return versionOf(cached) > ours
}

// get returns nil if there is no such object. The result must not be changed.
func (s *store) get(ctx context.Context, name client.ObjectKey, empty client.Object) (client.Object, error) {
	if written, found := s.written.Load(objectKey{reflect.TypeOf(empty), name}); found {
		return written.(client.Object), nil
	}
	if err := s.client.Get(ctx, name, empty); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return empty, nil
}

func (s *store) create(ctx context.Context, c *DroverCluster, object child, hash string) error {
	object.GetAnnotations()[annotationHash] = hash
	object.GetAnnotations()[annotationGeneration] = strconv.FormatInt(c.Generation, 10)
	if err := s.client.Create(ctx, object); err != nil {
		return err
	}
	s.remember(ctx, object)
	return nil
}

// ensureSecret makes keys only for a Secret that is missing.
func (s *store) ensureSecret(ctx context.Context, c *DroverCluster, suffix string,
	build func() (*corev1.Secret, error),
) (*corev1.Secret, error) {
	live, err := s.get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.child(suffix)}, &corev1.Secret{})
	if err != nil {
		return nil, err
	}
	if live != nil {
		return live.(*corev1.Secret), nil
	}
	secret, err := build()
	if err != nil {
		return nil, err
	}
	return secret, s.create(ctx, c, secret, hashOf(secret))
}

// content points to the part of a child that the operator decides.
func content(object client.Object) any {
	switch typed := object.(type) {
	case *corev1.Service:
		return &typed.Spec
	case *appsv1.StatefulSet:
		return &typed.Spec
	case *networkingv1.NetworkPolicy:
		return &typed.Spec
	case *policyv1.PodDisruptionBudget:
		return &typed.Spec
	}
	return &object.(*corev1.ConfigMap).Data
}

// ensure creates the child, or updates it if what is wanted has changed or the live one has drifted.
func (s *store) ensure(ctx context.Context, c *DroverCluster, wanted child) error {
	hash := hashOf(wanted)
	live, err := s.get(ctx, client.ObjectKeyFromObject(wanted), emptyLike(wanted))
	if err != nil {
		return err
	}
	if live == nil {
		return s.create(ctx, c, wanted, hash)
	}
	if live.GetAnnotations()[annotationHash] == hash && equality.Semantic.DeepDerivative(content(wanted), content(live)) {
		return nil
	}
	updated := live.DeepCopyObject().(client.Object)
	reflect.ValueOf(content(updated)).Elem().Set(reflect.ValueOf(content(wanted)).Elem())
	annotations := map[string]string{annotationHash: hash, annotationGeneration: strconv.FormatInt(c.Generation, 10)}
	maps.Copy(annotations, wanted.GetAnnotations())
	updated.SetAnnotations(annotations)
	if err := s.client.Update(ctx, updated); err != nil {
		return err
	}
	s.remember(ctx, updated)
	return nil
}
