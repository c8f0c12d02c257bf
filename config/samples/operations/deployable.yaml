# A database that runs in the US, and a shop in Europe that waits for it. The database is expected to
# publish the Secret db-login. The shop's ConfigMap is read from the hub.
apiVersion: v1
kind: ConfigMap
metadata: {name: shop-settings, namespace: shop}
data: {currency: EUR}
---
apiVersion: core.hybridapp.io/v1alpha1
kind: Deployable
metadata: {name: db, namespace: shop}
spec:
  placement:
    deployerLabels: {matchLabels: {region: us-east}}
  hybridtemplates:
  - template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: db, image: "postgres:17"}]
---
apiVersion: core.hybridapp.io/v1alpha1
kind: Deployable
metadata: {name: shop, namespace: shop}
spec:
  placement:
    deployerLabels: {matchLabels: {region: eu-west}}
  dependencies:
  - {apiVersion: v1, kind: ConfigMap, name: shop-settings}
  # Brings whatever is labelled core.hybridapp.io/output-of=db where db runs.
  - {apiVersion: core.hybridapp.io/v1alpha1, kind: Deployable, name: db}
  hybridtemplates:
  - deployerType: kubernetes
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        selector: {matchLabels: {app: shop}}
        template:
          metadata: {labels: {app: shop}}
          spec:
            containers:
            - name: shop
              image: nginx:1.27
              envFrom:
              - configMapRef: {name: shop-settings}
              - secretRef: {name: db-login}
