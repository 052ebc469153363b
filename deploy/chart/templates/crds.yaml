{{- /* Templates, since Helm never upgrades a crds/ folder. Kept, since every cluster would go with its CRD. */}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "definitions/*.yaml" }}
{{- if not $files }}
  {{- fail "this copy of the chart lacks definitions/, a link to deploy/crds; copy it with cp -RL or helm package" }}
{{- end }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := $files }}
{{- range $.Files.Get $path | splitList "\n---\n" }}
{{- with fromYaml . }}
---
{{ merge . (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
