# Only production takes payments.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedSecret
metadata:
  name: web
  namespace: shop
spec:
  template:
    stringData:
      PAYMENT_KEY: not-a-real-key
  placement:
    clusterSelector:
      matchLabels:
        env: prod
