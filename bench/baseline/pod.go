package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

func (c *DroverCluster) arguments(r *role) []string {
	args := []string{"-v=0", r.name, "-ip.bind=0.0.0.0", fmt.Sprint("-metricsPort=", metricsPort)}
	if r == filer {
		args = append(args, "-tusBasePath=")
	}
	if r == gateway {
		return append(args, "-iam=false", fmt.Sprintf("-filer=%s:%d", c.host(filer), filer.port), "-port.iceberg=0",
			"-cert.file="+tlsPath+"/tls.crt", "-key.file="+tlsPath+"/tls.key")
	}
	args = append(args, "-ip=$(POD_NAME)."+c.peerDomain(r))
	switch r {
	case master:
		return append(args, "-mdir=/data", "-peers="+c.masters(), "-resumeState=true", "-telemetry=false",
			"-volumeSizeLimitMB=1024", "-defaultReplication=001")
	case volume:
		return append(args, "-dir=/data", "-max=0", "-master="+c.masters())
	}
	return append(args, "-defaultStoreDir=/data", "-master="+c.masters())
}

func (c *DroverCluster) variables(r *role) []corev1.EnvVar {
	secret := func(name, key string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: c.child("identity")}, Key: key,
		}}}
	}
	env := []corev1.EnvVar{secret("WEED_JWT_SIGNING_KEY", "volume-jwt-key")}
	if r != gateway {
		env = append(env, corev1.EnvVar{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"},
		}})
	}
	if r == filer || r == gateway {
		env = append(env, secret("WEED_JWT_FILER_SIGNING_KEY", "filer-jwt-key"),
			secret("WEED_JWT_FILER_SIGNING_READ_KEY", "filer-jwt-key"))
	}
	if r == gateway {
		env = append(env, secret("AWS_ACCESS_KEY_ID", "access-key"), secret("AWS_SECRET_ACCESS_KEY", "secret-key"))
	}
	return append(env, secret("WEED_JWT_SIGNING_READ_KEY", "filer-jwt-key"))
}

func probe(handler corev1.ProbeHandler, period, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler: handler, PeriodSeconds: period, TimeoutSeconds: 5, SuccessThreshold: 1, FailureThreshold: failures,
	}
}

const askOwnPort = `command -v curl >/dev/null || exit 0; exec curl -fksS -m 9 -o /dev/null --noproxy '*'` +
	` --cert "$1/tls.crt" --key "$1/tls.key" "$2"`

func readiness(r *role) *corev1.Probe {
	path := "/healthz"
	switch r {
	case gateway:
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(r.port), Scheme: corev1.URISchemeHTTPS}
		return probe(corev1.ProbeHandler{HTTPGet: get}, 2, 3)
	case volume:
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(r.port), Scheme: corev1.URISchemeHTTP}
		return probe(corev1.ProbeHandler{HTTPGet: get}, 2, 3)
	case master:
		path = "/cluster/status"
	}
	command := []string{"sh", "-c", askOwnPort, "sh", tlsPath, fmt.Sprintf("https://127.0.0.1:%d%s", r.port, path)}
	ready := probe(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}}, 10, 2)
	ready.TimeoutSeconds = 10
	return ready
}

const awaitAdmission = `has_data() { for file in /data/m9333/log /data/m9333/snapshot/*; do` +
	` [ -s "$file" ] && return 0; done; return 1; }; if ! has_data; then trap 'exit 0' TERM;` +
	` echo yes >/tmp/awaits-admission || exit; echo 'This master has no data, and waits for Drover to admit it.';` +
	` while [ -s /tmp/awaits-admission ]; do sleep 0.2; done; fi; exec "$@"`

func command(r *role) []string {
	if r == master {
		return []string{"sh", "-c", awaitAdmission, "sh", "weed", "-logtostderr=true"}
	}
	return []string{"weed", "-logtostderr=true"}
}

func (c *DroverCluster) container(r *role) corev1.Container {
	listens := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(r.port)}}
	var mounts []corev1.VolumeMount
	if r.disk != "" {
		mounts = append(mounts, corev1.VolumeMount{Name: r.name + "-data", MountPath: "/data"})
	}
	return corev1.Container{
		Name: "seaweedfs", Image: c.image(), Command: command(r),
		Args: c.arguments(r), Env: c.variables(r), Ports: r.ports(),
		StartupProbe: probe(listens, 1, 1800), LivenessProbe: probe(listens, 10, 6),
		ReadinessProbe: readiness(r),
		VolumeMounts: append(mounts,
			corev1.VolumeMount{Name: "config", MountPath: "/etc/seaweedfs", ReadOnly: true},
			corev1.VolumeMount{Name: "tmp", MountPath: "/tmp"},
			corev1.VolumeMount{Name: "server-tls", MountPath: tlsPath, ReadOnly: true}),
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse(r.memory)},
			Limits:   corev1.ResourceList{"memory": resource.MustParse("1Gi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: ptr.To(false), ReadOnlyRootFilesystem: ptr.To(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func (c *DroverCluster) podSpec(r *role) corev1.PodSpec {
	user := ptr.To[int64](1000)
	alike := &metav1.LabelSelector{MatchLabels: c.selector(r)}
	avoided := alike
	if r == volume {
		avoided = &metav1.LabelSelector{MatchLabels: map[string]string{"drover.dev/cluster": c.Name, "drover.dev/role": r.name}}
	}
	var files []corev1.KeyToPath
	if r == master {
		files = []corev1.KeyToPath{{Key: "master.toml", Path: "master.toml"}, {Key: "master-security.toml", Path: "security.toml"}}
	}
	return corev1.PodSpec{
		Containers: []corev1.Container{c.guarded(r, c.container(r))},
		Volumes: []corev1.Volume{
			{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: c.child(master.name)}, Items: files,
			}}},
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "server-tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
				SecretName: c.child("server-tls"), DefaultMode: ptr.To[int32](0o440),
			}}},
		},
		AutomountServiceAccountToken:  ptr.To(false),
		EnableServiceLinks:            ptr.To(false),
		TerminationGracePeriodSeconds: ptr.To(r.graceSeconds),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: ptr.To(true), RunAsUser: user, RunAsGroup: user, FSGroup: user,
			FSGroupChangePolicy: ptr.To(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: avoided},
			}},
		}},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: alike,
		}},
	}
}
