# Every member that has no tier is given one.
apiVersion: coordination.ensure-stack.org/v1alpha1
kind: ClusterAdoption
metadata:
  name: default-tier
spec:
  targetAPI:
    group: core.kubefed.io
    version: v1beta1
    kind: KubeFedCluster
  strategy:
    type: Static
    static:
      labels:
        tier: standard
