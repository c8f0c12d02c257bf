# A cluster that stops being selected keeps this Deployment, unlabelled, and its Namespace too.
# Objects without onDeselect are guarded by the brake, which needs no field.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: kept
  namespace: shop
spec:
  onDeselect: Orphan
  placement:
    clusterSelector:
      matchLabels:
        region: eu-west
  template:
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: kept
      template:
        metadata:
          labels:
            app: kept
        spec:
          containers:
            - name: web
              image: nginx:1.28
