// Provisioner gives each claim of the lab's storage classes a local directory, deletes the directory when the claim is
// gone, and plays resizer. A volume reports the requested size, which only those of the class lab-disk enforce. It
// belongs to the node that the scheduler chose for it, if the class waits for that.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"time"

	"drover.dev/lab/internal/kube"
)

const name = "lab.drover.dev/local"

type volume struct {
	kube.Meta `json:"metadata"`
	Spec      struct{ Capacity kube.Size }
	Status    struct{ Phase string }
}

type provisioner struct {
	root    string
	client  *kube.Client
	claims  *kube.Cache[*kube.Claim]
	volumes *kube.Cache[*volume]
}

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the lab's kubeconfig")
	root := flag.String("root", "", "the absolute path of the directory that holds the volumes")
	flag.Parse()
	if !filepath.IsAbs(*root) {
		log.Fatal("-root must be an absolute path")
	}
	client, err := kube.Connect(*kubeconfig, "lab-provisioner")
	if err != nil {
		log.Fatal(err)
	}

	p := &provisioner{root: *root, client: client}
	claims, volumes := kube.NewQueue(), kube.NewQueue()
	p.claims = kube.Watch(client, kube.Claims, func(claim *kube.Claim) { claims.Add(claim.Key()) })
	p.volumes = kube.Watch(client, kube.Volumes, func(v *volume) { volumes.Add(v.Key()) })
	claims.Start(2, p.serve)
	volumes.Start(2, p.reclaim)
	select {}
}

func (p *provisioner) serve(key kube.Key) error {
	claim := p.claims.Get(key)
	switch {
	case claim == nil || claim.Deleting() || claim.Annotations["volume.kubernetes.io/storage-provisioner"] != name:
		return nil
	case claim.Spec.VolumeName == "":
		return p.provision(claim)
	case claim.Status.Phase == "Bound" && claim.Status.Capacity != claim.Spec.Resources.Requests:
		return p.resize(claim)
	}
	return nil
}

func (p *provisioner) provision(claim *kube.Claim) error {
	volumeName := "pvc-" + claim.UID
	path := filepath.Join(p.root, volumeName)
	if claim.Spec.StorageClassName == diskClass {
		if err := disk(path).create(claim.Spec.Resources.Requests); err != nil {
			return err
		}
		path = disk(path).data()
	}
	// Closed to others, like a fresh disk: a pod that is not root needs an fsGroup.
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	host := kube.Map{"key": "kubernetes.io/hostname", "operator": "Exists"}
	if node := claim.Annotations["volume.kubernetes.io/selected-node"]; node != "" {
		host["operator"], host["values"] = "In", []string{node}
	}
	nodes := kube.Map{"matchExpressions": []kube.Map{host}}
	return p.client.Create(kube.Volumes.In(""), kube.Map{
		"metadata": kube.Meta{Name: volumeName, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": name}},
		"spec": kube.Map{
			"storageClassName":              claim.Spec.StorageClassName,
			"accessModes":                   claim.Spec.AccessModes,
			"capacity":                      claim.Spec.Resources.Requests,
			"claimRef":                      kube.Map{"namespace": claim.Namespace, "name": claim.Name, "uid": claim.UID},
			"persistentVolumeReclaimPolicy": "Delete",
			"local":                         kube.Map{"path": path},
			"nodeAffinity":                  kube.Map{"required": kube.Map{"nodeSelectorTerms": []kube.Map{nodes}}},
		},
	})
}

// resize need not look at the class: the API server refuses a larger request unless the class allows it.
func (p *provisioner) resize(claim *kube.Claim) error {
	var v volume
	path, size := kube.Volumes.At(kube.Key{Name: claim.Spec.VolumeName}), claim.Spec.Resources.Requests
	if claim.Spec.StorageClassName == diskClass {
		err := disk(filepath.Join(p.root, claim.Spec.VolumeName)).grow(size)
		if errors.Is(err, errInUse) && len(claim.Status.Conditions) == 0 {
			now := time.Now().UTC().Format(time.RFC3339)
			pending := kube.Map{"type": "FileSystemResizePending", "status": "True", "lastTransitionTime": now}
			return p.setStatus(claim, kube.Map{"conditions": []kube.Map{pending}})
		}
		if err != nil {
			return err
		}
	}
	if err := p.client.Get(path, &v); err != nil {
		return err
	}
	if err := p.client.Update(path, &v.Meta, kube.Map{"spec": kube.Map{"capacity": size}}); err != nil {
		return err
	}
	return p.setStatus(claim, kube.Map{"capacity": size, "conditions": nil})
}

func (p *provisioner) setStatus(claim *kube.Claim, status kube.Map) error {
	return p.client.Update(kube.Claims.At(claim.Key())+"/status", &claim.Meta, kube.Map{"status": status})
}

func (p *provisioner) reclaim(key kube.Key) error {
	v := p.volumes.Get(key)
	if v == nil || v.Status.Phase != "Released" || v.Annotations["pv.kubernetes.io/provisioned-by"] != name {
		return nil
	}
	if err := disk(filepath.Join(p.root, v.Name)).remove(); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(p.root, v.Name)); err != nil {
		return err
	}
	return p.client.Delete(kube.Volumes.At(key), &v.Meta)
}
