{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $isClusterWide := eq .Values.scope "Cluster" }}
{{- /* Several Namespaced hubs can share a cluster. */}}
{{- $prefix := printf "fedhub:%s:" .Release.Namespace }}
{{- $optional := list }}
{{- range $name := list "sourceSecrets" "resourceSelectors" "mirrorStatus" }}
{{- if get $.Values.rbac $name }}
{{- $optional = concat $optional (get $rules $name) }}
{{- end }}
{{- end }}
{{- $operations := list }}
{{- range $name, $granted := $rules.operations }}
{{- if get $.Values.operations $name }}
{{- $operations = concat $operations $granted }}
{{- end }}
{{- end }}
{{- $roles := dict "crds" $rules.crds "federation" (concat $rules.federation $operations $optional (.Values.rbac.extraRules | default list)) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
rules:
{{ toYaml $rules.system }}
{{- if include "fedhub.labelsLeader" . }}
{{ toYaml $rules.leaderLabel }}
{{- end }}
{{- if or (.Values.inventory).joinClusterProfiles (.Values.inventory).joinClusterAPI }}
{{ toYaml $rules.joining }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedhub}
{{ include "fedhub.subjects" . }}
{{- range $name, $granted := $roles }}
{{- $isConfined := and (eq $name "federation") (not $isClusterWide) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}{{ $name }}
  labels:
    {{- include "fedhub.labels" $ | nindent 4 }}
rules:
{{ toYaml $granted }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "RoleBinding" "ClusterRoleBinding" $isConfined }}
metadata:
  name: {{ $prefix }}{{ $name }}
  {{- if $isConfined }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "fedhub.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $prefix }}{{ $name }}
{{ include "fedhub.subjects" $ }}
{{- end }}
{{- if and $isClusterWide .Values.rbac.aggregate }}
{{- /* Kubernetes aggregates view into edit, and edit into admin. */}}
{{- range $name := list "view" "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}{{ $name }}
  labels:
    {{- include "fedhub.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $name }}: "true"
rules:
{{ get $rules $name | toYaml }}
{{- end }}
{{- end }}
