# Two clusters, in different regions if there are any. One that is down for a minute is replaced.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: failover
  namespace: shop
spec:
  placement:
    clusterSelector: {}
    maxClusters: 2
    spreadBy: region
    failoverAfter: 60s
    tolerations: # `fedhub taint ash gpu:NoExecute` does not remove it
      - key: gpu
        operator: Exists
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: failover
      template:
        metadata:
          labels:
            app: failover
        spec:
          containers:
            - name: web
              image: nginx:1.28
