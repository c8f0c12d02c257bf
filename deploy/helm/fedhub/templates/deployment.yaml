{{- $inventory := .Values.inventory | default dict }}
{{- $pod := pick .Values "imagePullSecrets" "initContainers" "volumes" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- $container := pick .Values "resources" "volumeMounts" }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if $inventory.joinClusterProfiles }}
  {{- if not $inventory.providers }}
    {{- fail "inventory.joinClusterProfiles needs inventory.providers, which says how to sign in to those clusters" }}
  {{- end }}
  {{- /* The hub reads the file once. As an annotation, a change to it replaces the Pods. */}}
  {{- $_ := set $annotations "fedhub.io/providers" (dict "providers" $inventory.providers | toJson) }}
  {{- $file := dict "path" "providers.json" "fieldRef" (dict "fieldPath" "metadata.annotations['fedhub.io/providers']") }}
  {{- $_ = set $pod "volumes" (append ($pod.volumes | default list) (dict "name" "fedhub-providers" "downwardAPI" (dict "items" (list $file)))) }}
  {{- $_ = set $container "volumeMounts" (append ($container.volumeMounts | default list) (dict "name" "fedhub-providers" "mountPath" "/etc/fedhub-providers")) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "fedhub.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "fedhub.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fedhub
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field, $value := $pod }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
      - name: fedhub
        image: {{ include "fedhub.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - run
        - --kubefed-namespace=$(POD_NAMESPACE)
        - --listen={{ .Values.listen.address | replace "::" "[::]" }}:{{ .Values.listen.port }}
        - --log-format={{ .Values.log.format }}
        - --log-level={{ .Values.log.level }}
        - --removal-limit={{ int .Values.removalLimit }}
        {{- if include "fedhub.labelsLeader" . }}
        - --pod-name=$(POD_NAME)
        {{- end }}
        {{- if (.Values.tunnel).enabled }}
        - --tunnel-listen={{ .Values.listen.address | replace "::" "[::]" }}:{{ .Values.tunnel.port }}
        {{- end }}
        {{- range $name, $isOn := .Values.operations }}
        {{- if not $isOn }}
        - --{{ kebabcase $name }}s=false
        {{- end }}
        {{- end }}
        {{- range .Values.credentialPlugins }}
        {{- /* The kubelet would expand $(NAME), and reads $$ as $. */}}
        - {{ print "--allow-credential-plugin=" . | replace "$" "$$" | toJson }}
        {{- end }}
        {{- if (.Values.gateway).enabled }}
        - --gateway-listen={{ .Values.listen.address | replace "::" "[::]" }}:{{ .Values.gateway.port }}
        {{- end }}
        {{- range $inventory.publishClusterProfiles }}
        - --publish-cluster-profiles={{ . }}
        {{- end }}
        {{- range $inventory.joinClusterProfiles }}
        - --join-cluster-profiles={{ . }}
        {{- end }}
        {{- if $inventory.joinClusterProfiles }}
        - --clusterprofile-provider-file=/etc/fedhub-providers/providers.json
        {{- end }}
        {{- range $inventory.joinClusterAPI }}
        - --join-cluster-api={{ . }}
        {{- end }}
        {{- if $inventory.followLabels }}
        - --follow-inventory-labels
        {{- end }}
        {{- range .Values.extraArgs }}
        {{- if eq . "--leader-elect=false" }}
          {{- fail "--leader-elect=false would let two Pods write at once, as even one replica has two during an update; take it out of extraArgs" }}
        {{- end }}
        - {{ toJson . }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- if include "fedhub.labelsLeader" . }}
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        {{- end }}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: http
          containerPort: {{ .Values.listen.port }}
        {{- if (.Values.tunnel).enabled }}
        - name: tunnel
          containerPort: {{ .Values.tunnel.port }}
        {{- end }}
        {{- if (.Values.gateway).enabled }}
        - name: gateway
          containerPort: {{ .Values.gateway.port }}
        {{- end }}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 30
          timeoutSeconds: 30
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        {{- range $field, $value := $container }}
        {{- with $value }}
        {{- dict $field . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fedhub.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A hub that cannot become ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fedhub.selector" . | nindent 6 }}
{{- end }}
