{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}
{{- range $purpose, $granted := $rules.inventory }}
{{- $name := printf "fedhub:%s:%s" $.Release.Namespace $purpose }}
{{- range get ($.Values.inventory | default dict) $purpose | default list }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels:
    {{- include "fedhub.labels" $ | nindent 4 }}
rules:
{{ toYaml $granted }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels:
    {{- include "fedhub.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
{{ include "fedhub.subjects" $ }}
{{- end }}
{{- end }}
