apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata:
  name: web
  namespace: shop
spec:
  template:
    data:
      CURRENCY: EUR
  placement:
    clusterSelector: {}
  overrides:
    - clusterName: birch
      clusterOverrides:
        - path: /data/CURRENCY
          value: USD
