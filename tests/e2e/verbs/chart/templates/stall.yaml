apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  annotations: {team: fruit}
stringData: {mode: "0644"}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  clusterIP: None
  ports: [{port: 80}]
---
{{- if .Values.absent }}
kind: Nothing
{{- end }}
# An empty document, as charts often leave.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 0
  selector:
    matchLabels: &labels {app: stall}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: web, image: nginx}]
      volumes:
      - name: key
        secret: {secretName: {{ .Release.Name }}, defaultMode: 0400}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations: {helm.sh/hook: pre-install}
