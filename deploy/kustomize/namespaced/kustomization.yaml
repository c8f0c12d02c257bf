# Confines the hub of the base to its own namespace. The overlay must set `namespace`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: KubeFedConfig}
  patch: |-
    - {op: replace, path: /spec/scope, value: Namespaced}
- target: {kind: ClusterRoleBinding, name: fedhub-federation}
  options: {allowKindChange: true}
  patch: |-
    - {op: replace, path: /kind, value: RoleBinding}
- target: {kind: ClusterRole, name: fedhub-view|fedhub-edit}
  patch: |-
    $patch: delete
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: any}
