# Apply this, change the image, and run `fedhub rollout status deployment/staged -n shop`.
# In `fedhub demo`, the image nginx:broken never becomes ready, and is rolled back.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: staged
  namespace: shop
spec:
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels:
            env: staging
        soak: 5m
      - name: rest
        maxParallel: 25%
        manual: true # waits for `fedhub rollout promote`
    timeout: 2m
    onFailure: Rollback
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: staged
      template:
        metadata:
          labels:
            app: staged
        spec:
          containers:
            - name: web
              image: nginx:1.28
