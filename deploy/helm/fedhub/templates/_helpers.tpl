{{/* A namespace holds one hub, so names and selectors do not depend on the release's name. */}}
{{- define "fedhub.selector" -}}
app.kubernetes.io/name: fedhub
{{- end }}

{{- define "fedhub.labels" -}}
{{ include "fedhub.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "fedhub.metadata" -}}
name: fedhub
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fedhub.labels" . | nindent 2 }}
{{- end }}

{{- define "fedhub.subjects" -}}
subjects:
- kind: ServiceAccount
  name: fedhub
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "fedhub.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
