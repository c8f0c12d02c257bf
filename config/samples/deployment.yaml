apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: web
  namespace: shop
spec:
  template:
    metadata:
      labels:
        app: web
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: web
        spec:
          containers:
            - name: web
              image: nginx:1.28
              ports:
                - containerPort: 80
              envFrom:
                - configMapRef:
                    name: web
                - secretRef:
                    name: web
                    optional: true
  placement:
    clusterSelector:
      matchExpressions:
        - key: env
          operator: In
          values: [prod, staging]
  # Paths are into the member's Deployment, not into this object.
  overrides:
    - clusterName: birch
      clusterOverrides:
        - path: /spec/replicas
          value: 4
    - clusterName: cedar
      clusterOverrides:
        - path: /spec/replicas
          value: 1
        - path: /spec/template/spec/containers/0/image
          value: nginx:1.29
