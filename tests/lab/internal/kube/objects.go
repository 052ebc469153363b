package kube

// Meta is an object's metadata.
type Meta struct {
	Name              string            `json:"name,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
	OwnerReferences   []Owner           `json:"ownerReferences,omitempty"`
}

// Owner is an owner reference.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller"`
}

// Object is any struct that embeds Meta.
type Object interface{ Metadata() *Meta }

// Metadata makes every struct that embeds Meta an Object.
func (m *Meta) Metadata() *Meta { return m }

// Key names the object within its kind.
func (m *Meta) Key() Key { return Key{m.Namespace, m.Name} }

// Deleting tells whether the object waits to be removed.
func (m *Meta) Deleting() bool { return m.DeletionTimestamp != "" }

// Controller returns the zero Owner if there is none.
func (m *Meta) Controller() Owner {
	for _, owner := range m.OwnerReferences {
		if owner.Controller {
			return owner
		}
	}
	return Owner{}
}

// Key names an object within its kind.
type Key struct{ Namespace, Name string }

// Resource says where the API serves a kind.
type Resource struct{ prefix, plural string }

// The kinds that the lab's programs use.
var (
	Claims       = Resource{"/api/v1", "persistentvolumeclaims"}
	Jobs         = Resource{"/apis/batch/v1", "jobs"}
	Pods         = Resource{"/api/v1", "pods"}
	StatefulSets = Resource{"/apis/apps/v1", "statefulsets"}
	Volumes      = Resource{"/api/v1", "persistentvolumes"}
)

// In is the path of the collection in a namespace, or in all of them for "".
func (r Resource) In(namespace string) string {
	if namespace == "" {
		return r.prefix + "/" + r.plural
	}
	return r.prefix + "/namespaces/" + namespace + "/" + r.plural
}

// At is the path of one object.
func (r Resource) At(key Key) string { return r.In(key.Namespace) + "/" + key.Name }

// Size is the storage entry of a resource list.
type Size struct {
	Storage string `json:"storage"`
}

// Claim is a PersistentVolumeClaim.
type Claim struct {
	Meta `json:"metadata"`
	Spec struct {
		AccessModes      []string
		StorageClassName string
		VolumeName       string
		Resources        struct{ Requests Size }
	}
	Status struct {
		Phase      string
		Capacity   Size
		Conditions []struct{ Type string }
	}
}
