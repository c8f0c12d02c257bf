# The application's namespace on the hub. This file sorts first, so that
# `kubectl apply -f config/samples` creates it before the rest.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
# Nothing in a namespace goes to a cluster that its FederatedNamespace does not select.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata:
  name: shop
  namespace: shop
spec:
  placement:
    clusterSelector: {} # every cluster
