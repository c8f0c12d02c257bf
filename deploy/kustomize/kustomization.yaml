apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-federation-system
resources:
- ../../config
- hub.yaml
patches:
# These hold the hub's identity and its members' credentials.
- target:
    kind: Namespace|KubeFedConfig|FederatedTypeConfig
  patch: |-
    - op: add
      path: /metadata/annotations
      value:
        argocd.argoproj.io/sync-options: Prune=false,Delete=false
        kustomize.toolkit.fluxcd.io/prune: disabled
