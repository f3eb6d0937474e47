{{- if .Values.crds.install }}
{{- /* Helm never upgrades what lies in a chart's crds folder, so these are templates. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge ($.Files.Get $path | fromYaml) $kept | toYaml }}
{{- end }}
{{- end }}
