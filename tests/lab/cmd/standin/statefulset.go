package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"drover.dev/lab/internal/kube"
)

const revisionLabel = "controller-revision-hash"

type template struct {
	Metadata kube.Meta       `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
}

type setStatus struct {
	ObservedGeneration int64  `json:"observedGeneration"`
	Replicas           int    `json:"replicas"`
	ReadyReplicas      int    `json:"readyReplicas"`
	AvailableReplicas  int    `json:"availableReplicas"`
	CurrentReplicas    int    `json:"currentReplicas"`
	UpdatedReplicas    int    `json:"updatedReplicas"`
	CurrentRevision    string `json:"currentRevision"`
	UpdateRevision     string `json:"updateRevision"`
}

// Every StatefulSet is treated as Parallel and OnDelete.
type statefulSet struct {
	kube.Meta `json:"metadata"`
	Spec      struct {
		Replicas             int
		ServiceName          string
		Selector             struct{ MatchLabels map[string]string }
		Template             template
		VolumeClaimTemplates []template
	}
	Status setStatus
}

func (set *statefulSet) revision() string {
	text, _ := json.Marshal(set.Spec.Template) // it was decoded from JSON
	return fmt.Sprintf("%s-%08x", set.Name, crc32.ChecksumIEEE(text))
}

func (set *statefulSet) asOwner() []kube.Owner {
	return []kube.Owner{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: set.Name, UID: set.UID, Controller: true}}
}

func (set *statefulSet) selects(p *pod) bool {
	return maps.Equal(p.Labels, merged(p.Labels, set.Spec.Selector.MatchLabels))
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

func nodeName(ordinal int) string { return fmt.Sprintf("standin-%d", ordinal) }

func podKey(set kube.Key, ordinal int) kube.Key {
	return kube.Key{Namespace: set.Namespace, Name: fmt.Sprintf("%s-%d", set.Name, ordinal)}
}

// noteOrdinal returns the StatefulSet that the pod's name points to.
func (s *standin) noteOrdinal(p *pod) (kube.Key, bool) {
	dash := strings.LastIndex(p.Name, "-")
	ordinal, err := strconv.Atoi(p.Name[dash+1:])
	if dash < 0 || err != nil {
		return kube.Key{}, false
	}
	set := kube.Key{Namespace: p.Namespace, Name: p.Name[:dash]}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ordinals[set] == nil {
		s.ordinals[set] = map[int]bool{}
	}
	s.ordinals[set][ordinal] = true
	return set, true
}

// podsNamedAfter returns them by ordinal, whoever owns them.
func (s *standin) podsNamedAfter(set kube.Key) map[int]*pod {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	pods := map[int]*pod{}
	for ordinal := range s.ordinals[set] {
		if p := s.pods.Get(podKey(set, ordinal)); p != nil {
			pods[ordinal] = p
		}
	}
	return pods
}

func (s *standin) reconcileSet(key kube.Key) error {
	set, pods := s.sets.Get(key), s.podsNamedAfter(key)
	var errs []error
	var owned []*pod
	for ordinal, p := range pods {
		switch owner := p.Controller(); {
		case set != nil && owner.UID == set.UID:
			owned = append(owned, p)
			if ordinal >= set.Spec.Replicas {
				errs = append(errs, s.client.Delete(kube.Pods.At(p.Key()), &p.Meta))
			}
		case owner.Kind == "StatefulSet":
			errs = append(errs, s.collect(p))
		case set != nil && owner.UID == "" && set.selects(p):
			errs = append(errs, s.adopt(set, p))
		}
	}
	if set == nil {
		return errors.Join(errs...)
	}
	if set.Deleting() {
		return errors.Join(append(errs, s.finalize(set, owned))...)
	}
	for ordinal := range set.Spec.Replicas {
		if pods[ordinal] == nil {
			errs = append(errs, s.createPod(set, ordinal))
		}
	}
	return errors.Join(append(errs, s.report(set, owned))...)
}

// live asks the server, since the caches of two kinds lag differently. A missing StatefulSet has no UID.
func (s *standin) live(key kube.Key) (set statefulSet, err error) {
	err = s.client.Get(kube.StatefulSets.At(key), &set)
	return set, kube.Ignore(http.StatusNotFound, err)
}

// collect removes a pod whose StatefulSet is gone.
func (s *standin) collect(p *pod) error {
	owner := p.Controller()
	live, err := s.live(kube.Key{Namespace: p.Namespace, Name: owner.Name})
	if err != nil || live.UID == owner.UID {
		return err
	}
	return s.client.Delete(kube.Pods.At(p.Key()), &p.Meta)
}

func (s *standin) adopt(set *statefulSet, p *pod) error {
	live, err := s.live(set.Key())
	if err != nil || live.UID != set.UID || live.Deleting() {
		return err
	}
	return s.setOwners(p, set.asOwner())
}

func (s *standin) setOwners(p *pod, owners []kube.Owner) error {
	return s.client.Update(kube.Pods.At(p.Key()), &p.Meta, kube.Map{"metadata": kube.Map{"ownerReferences": owners}})
}

// finalize does the garbage collector's part of an orphaning or foreground deletion.
func (s *standin) finalize(set *statefulSet, owned []*pod) error {
	var errs []error
	for _, p := range owned {
		if slices.Contains(set.Finalizers, "orphan") {
			errs = append(errs, s.setOwners(p, nil))
		} else if slices.Contains(set.Finalizers, "foregroundDeletion") {
			errs = append(errs, s.client.Delete(kube.Pods.At(p.Key()), &p.Meta))
		}
	}
	rest := slices.DeleteFunc(slices.Clone(set.Finalizers), func(name string) bool {
		return name == "orphan" || name == "foregroundDeletion"
	})
	if len(owned) > 0 || len(rest) == len(set.Finalizers) {
		return errors.Join(errs...)
	}
	return s.client.Update(kube.StatefulSets.At(set.Key()), &set.Meta, kube.Map{"metadata": kube.Map{"finalizers": rest}})
}

func (s *standin) createPod(set *statefulSet, ordinal int) error {
	name := podKey(set.Key(), ordinal).Name
	var spec kube.Map
	if err := json.Unmarshal(set.Spec.Template.Spec, &spec); err != nil {
		return err
	}
	volumes, _ := spec["volumes"].([]any)
	for _, claim := range set.Spec.VolumeClaimTemplates {
		claimName := claim.Metadata.Name + "-" + name
		if err := s.ensureClaim(set, claim, claimName); err != nil {
			return err
		}
		volumes = append(volumes, kube.Map{
			"name": claim.Metadata.Name, "persistentVolumeClaim": kube.Map{"claimName": claimName},
		})
	}
	maps.Copy(spec, kube.Map{
		"volumes": volumes, "hostname": name, "subdomain": set.Spec.ServiceName, "nodeName": nodeName(ordinal),
	})
	return s.client.Create(kube.Pods.In(set.Namespace), kube.Map{"spec": spec, "metadata": kube.Meta{
		Name:            name,
		OwnerReferences: set.asOwner(),
		Annotations:     set.Spec.Template.Metadata.Annotations,
		Labels: merged(set.Spec.Template.Metadata.Labels, map[string]string{
			revisionLabel:                        set.revision(),
			"statefulset.kubernetes.io/pod-name": name,
			"apps.kubernetes.io/pod-index":       strconv.Itoa(ordinal),
		}),
	}})
}

func (s *standin) ensureClaim(set *statefulSet, claim template, name string) error {
	if existing := s.claims.Get(kube.Key{Namespace: set.Namespace, Name: name}); existing != nil {
		if existing.Deleting() {
			return fmt.Errorf("claim %s is being deleted", name)
		}
		return nil
	}
	claim.Metadata.Name = name
	claim.Metadata.Labels = merged(claim.Metadata.Labels, set.Spec.Selector.MatchLabels)
	return s.client.Create(kube.Claims.In(set.Namespace), claim)
}

func (s *standin) report(set *statefulSet, owned []*pod) error {
	status := setStatus{ObservedGeneration: set.Generation, Replicas: len(owned), UpdateRevision: set.revision()}
	// Under OnDelete the real controller never advances currentRevision either.
	if status.CurrentRevision = set.Status.CurrentRevision; status.CurrentRevision == "" {
		status.CurrentRevision = status.UpdateRevision
	}
	for _, p := range owned {
		if p.ready() {
			status.ReadyReplicas++
			status.AvailableReplicas++
		}
		if p.Labels[revisionLabel] == status.CurrentRevision {
			status.CurrentReplicas++
		}
		if p.Labels[revisionLabel] == status.UpdateRevision {
			status.UpdatedReplicas++
		}
	}
	if status == set.Status {
		return nil
	}
	return s.client.Update(kube.StatefulSets.At(set.Key())+"/status", &set.Meta, kube.Map{"status": status})
}
