# Each cluster gives its copy an address of its own, which the hub leaves alone.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedService
metadata:
  name: web
  namespace: shop
spec:
  template:
    spec:
      selector:
        app: web
      ports:
        - name: http
          port: 80
  placement:
    clusterSelector: {}
