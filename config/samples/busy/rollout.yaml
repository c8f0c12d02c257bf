# A change goes to staging first, and to production once it is promoted.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: checkout
  namespace: shop
spec:
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: checkout
      template:
        metadata:
          labels:
            app: checkout
        spec:
          containers:
            - name: checkout
              image: checkout:1.0
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: staging
        clusterSelector:
          matchLabels:
            env: staging
      - name: production
        clusterSelector:
          matchLabels:
            env: prod
        manual: true
        maxParallel: 1
