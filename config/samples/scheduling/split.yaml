# Six replicas in all: three in ash, two in birch and one in cedar. When the weights change, the
# new replicas are ready before the old ones go.
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata:
  name: split # the workload's name
  namespace: shop
spec:
  targetKind: FederatedDeployment
  totalReplicas: 6
  rebalance: true
  rounding: Fair
  failoverAfter: 30s # then the share of a member that is down goes to the others
  clusters:
    ash:
      weight: 3
    birch:
      weight: 2
    "*":
      weight: 1
      maxReplicas: 4
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: split
  namespace: shop
spec:
  placement:
    clusterSelector: {}
  template:
    spec:
      selector:
        matchLabels:
          app: split
      template:
        metadata:
          labels:
            app: split
        spec:
          containers:
            - name: web
              image: nginx:1.28
