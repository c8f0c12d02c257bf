{{- /*
The KubeFedConfig and the default types belong to their users once they exist. So Helm creates them
as hooks, which are no part of the release: no upgrade, rollback or uninstall can touch them.

`helm template`, and so Argo CD, cannot see what exists, and Argo CD would create hooks anew at each
sync. There they are plain objects that are never pruned.
*/}}
{{- $namespace := .Release.Namespace }}
{{- $api := "core.kubefed.io/v1beta1" }}
{{- $crdName := "kubefedconfigs.core.kubefed.io" }}
{{- $seesCluster := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crdName }}
{{- $installed := and $seesCluster (lookup $api "KubeFedConfig" $namespace "kubefed") }}

{{- if $installed }}
  {{- if ne $installed.spec.scope .Values.scope }}
    {{- fail (printf "the hub in %s has the scope %s, which cannot be changed; use --set scope=%s" $namespace $installed.spec.scope $installed.spec.scope) }}
  {{- end }}
{{- else if .Values.createSettings }}
  {{- $defaults := .Files.Get "files/settings.yaml" | fromYaml }}
  {{- $_ := set $defaults.config.spec "scope" .Values.scope }}
  {{- /* The config comes last, so that an interrupted installation is completed by the next. */}}
  {{- range $weight, $object := append $defaults.types $defaults.config }}
    {{- if not (and $seesCluster (lookup $api .kind $namespace .metadata.name)) }}
      {{- $annotations := $defaults.neverPrune }}
      {{- if $seesCluster }}
        {{- /* The default policy deletes an object of the same name first. */}}
        {{- $annotations = dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" (toString $weight) "helm.sh/hook-delete-policy" "hook-failed" }}
        {{- if eq .kind "KubeFedConfig" }}
          {{- with include "fedhub.pauseNote" $ }}
            {{- $annotations = merge $annotations (dict "fedhub.io/paused-because" .) $defaults.pause }}
          {{- end }}
        {{- end }}
      {{- end }}
      {{- $_ := set $object "metadata" (dict "name" .metadata.name "namespace" $namespace "annotations" $annotations) }}
---
{{ toYaml $object }}
    {{- end }}
  {{- end }}
{{- end }}
