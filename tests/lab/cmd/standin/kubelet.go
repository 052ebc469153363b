package main

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"drover.dev/lab/internal/kube"
)

type container struct{ Name, Image string }

// An image that cannot be pulled.
func (c container) missing() bool { return strings.Contains(c.Image, "missing") }

type podSpec struct {
	NodeName, Subdomain        string
	InitContainers, Containers []container
}

func (s *podSpec) stuck() bool {
	return slices.ContainsFunc(slices.Concat(s.InitContainers, s.Containers), container.missing)
}

type condition struct{ Type, Status string }

type pod struct {
	kube.Meta `json:"metadata"`
	Spec      podSpec
	Status    struct {
		StartTime  string
		Phase      string
		Conditions []condition
	}
}

func (p *pod) ready() bool {
	return !p.Deleting() && slices.Contains(p.Status.Conditions, condition{"Ready", "True"})
}

type job struct {
	kube.Meta `json:"metadata"`
	Spec      struct {
		Suspend  bool
		Template struct{ Spec podSpec }
	}
	Status struct{ StartTime string }
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

func conditions(status string, types ...string) (list []kube.Map) {
	for _, name := range types {
		list = append(list, kube.Map{"type": name, "status": status, "lastTransitionTime": now()})
	}
	return list
}

// runPod writes a pod's status once, so a test can make the pod sick afterwards.
func (s *standin) runPod(key kube.Key) error {
	p, path := s.pods.Get(key), kube.Pods.At(key)
	switch {
	case p == nil:
		s.members.stop(key)
		return nil
	case p.Deleting():
		return s.client.Delete(path, &p.Meta)
	case p.Spec.NodeName == "":
		binding := kube.Map{"metadata": kube.Meta{Name: p.Name}, "target": kube.Map{"name": nodeName(0)}}
		return kube.Ignore(http.StatusNotFound, s.client.Create(path+"/binding", binding))
	case p.Status.StartTime == "", p.Status.Phase == "Pending" && !p.Spec.stuck():
		address, err := s.members.start(p)
		if err != nil {
			return err
		}
		status := podStatus(&p.Spec)
		status["podIP"] = address
		return s.client.Update(path+"/status", &p.Meta, kube.Map{"status": status})
	}
	return nil
}

func podStatus(spec *podSpec) kube.Map {
	stuck := spec.stuck()
	phase, ready := "Running", "True"
	if stuck {
		phase, ready = "Pending", "False"
	}
	var containers []kube.Map
	for _, c := range spec.Containers {
		state := kube.Map{"running": kube.Map{"startedAt": now()}}
		if stuck {
			message := `Back-off pulling image "` + c.Image + `"`
			state = kube.Map{"waiting": kube.Map{"reason": "ImagePullBackOff", "message": message}}
		}
		containers = append(containers, kube.Map{
			"name": c.Name, "image": c.Image, "ready": !stuck, "started": !stuck, "state": state,
		})
	}
	return kube.Map{
		"phase":             phase,
		"startTime":         now(),
		"containerStatuses": containers,
		"conditions": slices.Concat(
			conditions("True", "PodScheduled", "Initialized"),
			conditions(ready, "ContainersReady", "Ready")),
	}
}

func (s *standin) bindClaim(key kube.Key) error {
	claim := s.claims.Get(key)
	if claim == nil || claim.Deleting() || claim.Status.Capacity == claim.Spec.Resources.Requests {
		return nil
	}
	return s.client.Update(kube.Claims.At(key)+"/status", &claim.Meta, kube.Map{"status": kube.Map{
		"phase": "Bound", "accessModes": claim.Spec.AccessModes, "capacity": claim.Spec.Resources.Requests,
	}})
}

func (s *standin) completeJob(key kube.Key) error {
	j := s.jobs.Get(key)
	if j == nil || j.Deleting() || j.Spec.Suspend || j.Status.StartTime != "" {
		return nil
	}
	status := kube.Map{"startTime": now()}
	if j.Spec.Template.Spec.stuck() {
		status["active"] = 1
	} else {
		status["succeeded"] = 1
		status["completionTime"] = now()
		status["conditions"] = conditions("True", "SuccessCriteriaMet", "Complete")
	}
	return s.client.Update(kube.Jobs.At(key)+"/status", &j.Meta, kube.Map{"status": status})
}
