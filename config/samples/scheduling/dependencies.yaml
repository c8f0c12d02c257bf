# The ConfigMap has no clusters of its own. It goes wherever the Deployment does, before it.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata:
  name: dependent
  namespace: shop
spec:
  placement:
    clusters: []
  template:
    data:
      GREETING: hello
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: dependent
  namespace: shop
spec:
  withDependencies: true
  placement:
    clusterSelector: {}
    maxClusters: 1
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: dependent
      template:
        metadata:
          labels:
            app: dependent
        spec:
          containers:
            - name: web
              image: nginx:1.28
              envFrom:
                - configMapRef:
                    name: dependent
