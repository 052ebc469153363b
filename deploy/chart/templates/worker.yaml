{{- $worker := dict
  "root" .
  "role" "worker"
  "args" (list (print "--cluster-domain=" .Values.clusterDomain))
  "ports" (list)
}}
{{- if not .Values.worker.autoscaling.enabled }}
  {{- $present := lookup "apps/v1" "Deployment" .Release.Namespace "drover-worker" | dig "spec" "replicas" 2 }}
  {{- $_ := set $worker "replicas" (.Values.worker.replicas | default $present) }}
{{- end }}
{{- include "drover.deployment" $worker }}
