apiVersion: v1
kind: Service
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "fedhub.selector" . | nindent 4 }}
  ports:
  - name: http
    port: {{ .Values.listen.port }}
    targetPort: http
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fedhub.metadata" . | fromYaml | merge (dict "labels" (deepCopy (.Values.serviceMonitor.labels | default dict))) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fedhub.selector" . | nindent 6 }}
  endpoints:
  - port: http
    path: /metrics
    {{- with .Values.serviceMonitor.interval }}
    interval: {{ . }}
    {{- end }}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fedhub.metadata" . | fromYaml | merge (dict "labels" (deepCopy (.Values.alerts.labels | default dict))) | toYaml | nindent 2 }}
spec:
  {{- /* Each hub in a cluster alerts on its own series. */}}
  {{- $own := printf `job="fedhub", namespace=%q` .Release.Namespace }}
  {{- /* Alerts are routed by namespace, and one about absent series would have none. */}}
  {{- $labels := printf "labels: {namespace: %q, " .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace `job="fedhub"` $own | replace "labels: {" $labels | fromYaml | toYaml | nindent 2 }}
{{- end }}
