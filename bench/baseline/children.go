package main

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

const (
	labelManagedBy = "app.kubernetes.io/managed-by"
	labelCluster   = "drover.dev/cluster"
	labelComponent = "drover.dev/component"

	annotationHash       = "drover.dev/hash"
	annotationGeneration = "drover.dev/generation"
	annotationTemplate   = "drover.dev/template"
	annotationClaim      = "drover.dev/claim"

	metricsPort = 9327
	tlsPath     = "/etc/seaweedfs-tls"
)

type role struct {
	name         string
	replicas     int32
	port         int32
	clientPorts  int // how many of its ports the client Service has; 0: it has none
	disk, memory string
	graceSeconds int64
}

var (
	master  = &role{"master", 3, 9333, 2, "1Gi", "192Mi", 30}
	volume  = &role{"volume", 3, 8080, 0, "30Gi", "256Mi", 60}
	filer   = &role{"filer", 1, 8888, 2, "10Gi", "256Mi", 30}
	gateway = &role{"s3", 2, 8333, 1, "", "256Mi", 30}
	roles   = []*role{master, volume, filer, gateway}
)

func (r *role) ports() []corev1.ContainerPort {
	return []corev1.ContainerPort{
		{Name: "http", ContainerPort: r.port, Protocol: corev1.ProtocolTCP},
		{Name: "grpc", ContainerPort: r.port + 10000, Protocol: corev1.ProtocolTCP},
		{Name: "metrics", ContainerPort: metricsPort, Protocol: corev1.ProtocolTCP},
	}
}

func (c *DroverCluster) child(suffix string) string { return c.Name + "-" + suffix }
func (c *DroverCluster) image() string              { return "docker.io/chrislusf/seaweedfs:" + c.Spec.Version }
func (c *DroverCluster) host(r *role) string        { return c.child(r.name) + "." + c.Namespace + ".svc" }

func (c *DroverCluster) podName(r *role, ordinal int32) string {
	return c.child(r.name) + "-" + strconv.Itoa(int(ordinal))
}

func (c *DroverCluster) peerDomain(r *role) string {
	return c.child(r.name) + "-peer." + c.Namespace + ".svc.cluster.local"
}

func (c *DroverCluster) masters() string {
	var addresses []string
	for ordinal := range master.replicas {
		addresses = append(addresses, c.podName(master, ordinal)+"."+c.peerDomain(master)+":9333")
	}
	return strings.Join(addresses, ",")
}

func (c *DroverCluster) endpoint(r *role) string {
	return fmt.Sprintf("https://%s:%d", c.host(r), r.port)
}

func (c *DroverCluster) selector(r *role) map[string]string {
	return map[string]string{labelCluster: c.Name, labelComponent: r.name}
}

func fingerprint(bytes []byte) uint64 {
	digest := fnv.New64a()
	digest.Write(bytes)
	return digest.Sum64()
}

type marshaler interface{ Marshal() ([]byte, error) }

func hashOf(object marshaler) string {
	bytes, _ := object.Marshal() // the generated code fails on nothing
	return fmt.Sprintf("%016x", fingerprint(bytes))
}

func (c *DroverCluster) labels(component string) map[string]string {
	shard := fingerprint([]byte(c.Namespace+"/"+c.Name)) % 256
	return map[string]string{
		"app.kubernetes.io/name": "seaweedfs", "app.kubernetes.io/instance": c.Name,
		"app.kubernetes.io/component": component, labelManagedBy: "drover",
		labelCluster: c.Name, labelComponent: component, "drover.dev/shard": strconv.FormatUint(shard, 10),
	}
}

func (c *DroverCluster) meta(suffix, component string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: c.Namespace, Name: c.child(suffix), Labels: c.labels(component), Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(c, clusterKind)},
	}
}

var appProtocols = map[string]string{"http": "https", "grpc": "tls", "metrics": "http"}

func (c *DroverCluster) service(r *role, suffix string, ports []corev1.ContainerPort) *corev1.Service {
	service := &corev1.Service{ObjectMeta: c.meta(suffix, r.name), Spec: corev1.ServiceSpec{Selector: c.selector(r)}}
	for _, port := range ports {
		protocol := appProtocols[port.Name]
		if port.ContainerPort == volume.port {
			protocol = "http"
		}
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
			Protocol: port.Protocol, AppProtocol: &protocol,
		})
	}
	return service
}

func (c *DroverCluster) peerService(r *role) *corev1.Service {
	service := c.service(r, r.name+"-peer", r.ports())
	service.Spec.ClusterIP = corev1.ClusterIPNone
	service.Spec.PublishNotReadyAddresses = true
	return service
}

func (c *DroverCluster) clientService(r *role) *corev1.Service {
	service := c.service(r, r.name, r.ports()[:r.clientPorts])
	service.Spec.Type = corev1.ServiceTypeClusterIP
	if r == gateway {
		for key, value := range c.Spec.Service.Annotations {
			service.Annotations[key] = value
		}
	}
	return service
}

var securityToml = func() string {
	authority := "ca = \"" + tlsPath + "/ca.crt\"\n"
	pair := "cert = \"" + tlsPath + "/tls.crt\"\nkey = \"" + tlsPath + "/tls.key\"\n"
	text := "[grpc]\n" + authority
	for _, section := range []string{"master", "volume", "filer", "s3", "client"} {
		text += "[grpc." + section + "]\n" + pair
	}
	for _, section := range []string{"master", "filer", "client"} {
		text += "[https." + section + "]\n" + pair + authority
	}
	return text
}()

// networkPolicy keeps other namespaces from the metrics port alone.
func (c *DroverCluster) networkPolicy() *networkingv1.NetworkPolicy {
	matching := func(labels map[string]string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: labels}
	}
	port := func(first int32, last *int32) networkingv1.NetworkPolicyPort {
		return networkingv1.NetworkPolicyPort{
			Protocol: ptr.To(corev1.ProtocolTCP), Port: ptr.To(intstr.FromInt32(first)), EndPort: last,
		}
	}
	var open []networkingv1.NetworkPolicyPort
	for _, r := range roles {
		open = append(open, port(r.port, nil), port(r.port+10000, nil))
	}
	open = append(open, port(1, ptr.To[int32](metricsPort-1)), port(metricsPort+1, ptr.To[int32](65535)))
	own := matching(map[string]string{labelCluster: c.Name})
	workers := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: matching(map[string]string{corev1.LabelMetadataName: fleetNamespace}),
		PodSelector:       matching(map[string]string{"app.kubernetes.io/name": "drover", "app.kubernetes.io/component": "worker"}),
	}
	scrapers := []networkingv1.NetworkPolicyPeer{
		{PodSelector: matching(nil)}, {NamespaceSelector: matching(map[string]string{"drover.dev/scraper": "true"})},
	}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: c.meta("", "cluster"), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *own,
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{
			{From: []networkingv1.NetworkPolicyPeer{{PodSelector: own}, workers}},
			{Ports: open},
			{From: scrapers, Ports: []networkingv1.NetworkPolicyPort{port(metricsPort, nil)}},
		},
	}}
	policy.Name = c.Name
	return policy
}

func (c *DroverCluster) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: c.meta(master.name, master.name), Data: map[string]string{
		"master.toml":          "[master.volume_growth]\ncopy_1 = 1\ncopy_2 = 1\ncopy_3 = 1\ncopy_other = 1\n",
		"security.toml":        securityToml,
		"master-security.toml": securityToml + "enabled = true\n",
	}}
}

func (c *DroverCluster) disruptionBudget(r *role) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: c.meta(r.name, r.name), Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: ptr.To(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: c.selector(r)},
		UnhealthyPodEvictionPolicy: ptr.To(policyv1.AlwaysAllow),
	}}
}

func (c *DroverCluster) statefulSet(r *role) *appsv1.StatefulSet {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.labels(r.name)}, Spec: c.podSpec(r)}
	if r == volume {
		template.Labels["drover.dev/role"] = r.name
	}
	template.Annotations = map[string]string{annotationTemplate: hashOf(&template), "drover.dev/revision": "2"}
	set := &appsv1.StatefulSet{ObjectMeta: c.meta(r.name, r.name), Spec: appsv1.StatefulSetSpec{
		ServiceName:         c.child(r.name + "-peer"),
		Replicas:            ptr.To(r.replicas),
		PodManagementPolicy: appsv1.ParallelPodManagement,
		UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Selector:            &metav1.LabelSelector{MatchLabels: c.selector(r)},
		Template:            template,
	}}
	set.Annotations[annotationTemplate] = template.Annotations[annotationTemplate]
	if r.disk == "" {
		return set
	}
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: r.name + "-data", Labels: c.labels(r.name)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(r.disk)},
			},
		},
	}
	claim.Annotations = map[string]string{annotationClaim: hashOf(&claim)}
	set.Annotations[annotationClaim] = claim.Annotations[annotationClaim]
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	return set
}
