# One region is given an image that crashes, as the demo's nodes make any with this tag do.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: recommender
  namespace: shop
spec:
  template:
    spec:
      replicas: 2
      progressDeadlineSeconds: 20
      selector:
        matchLabels:
          app: recommender
      template:
        metadata:
          labels:
            app: recommender
        spec:
          containers:
            - name: recommender
              image: recommender:4.1
  placement:
    clusterSelector: {}
  overrides:
    - clusterSelector:
        matchLabels:
          region: us-east
      clusterOverrides:
        - path: /spec/template/spec/containers/0/image
          value: recommender:broken
