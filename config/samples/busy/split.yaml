# Twelve replicas, shared out by weight.
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata:
  name: search
  namespace: shop
spec:
  targetKind: FederatedDeployment
  totalReplicas: 12
  clusters:
    ash:
      weight: 3
    birch:
      weight: 2
    "*":
      weight: 1
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: search
  namespace: shop
spec:
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: search
      template:
        metadata:
          labels:
            app: search
        spec:
          containers:
            - name: search
              image: search:2.3
  placement:
    clusterSelector: {}
