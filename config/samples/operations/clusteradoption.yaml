# Gives each member that has no `ring` label, now or when it joins, the label ring=late.
apiVersion: coordination.ensure-stack.org/v1alpha1
kind: ClusterAdoption
metadata:
  name: default-ring
spec:
  targetAPI:
    group: core.kubefed.io
    version: v1beta1
    kind: KubeFedCluster
  strategy:
    type: Static
    static:
      labels:
        ring: late
