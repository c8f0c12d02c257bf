# What record.sh applies first. Every timeout is long enough never to end while the recording is used.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: store}
spec:
  placement: {clusterSelector: {}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: checkout}
spec:
  placement: {clusterSelector: {}}
  rollout:
    timeout: 876000h
    stages:
    - {name: canary, clusterSelector: {matchLabels: {env: staging}}}
    - {name: rest, manual: true}
  template:
    spec:
      replicas: 2
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec: {containers: [{name: main, image: "checkout:1"}]}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedSecret
metadata: {name: keys}
spec:
  placement: {clusterSelector: {}}
  rollout:
    timeout: 876000h
    stages:
    - {name: canary, clusterSelector: {matchLabels: {env: staging}}}
    - {name: rest, manual: true}
  template: {stringData: {word: one}}
---
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata: {name: search}
spec: {targetKind: FederatedDeployment, totalReplicas: 7, rounding: Fair}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: search}
spec:
  placement: {clusterSelector: {}}
  template:
    spec:
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec: {containers: [{name: main, image: "search:1"}]}
---
# Its Pods never become ready in birch, so its evacuation stays under way.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: cart}
spec:
  placement: {clusters: [{name: ash}]}
  overrides:
  - clusterName: birch
    clusterOverrides: [{path: /spec/template/spec/containers/0/image, value: "cart:broken"}]
  template:
    spec:
      replicas: 3
      selector: {matchLabels: {app: cart}}
      template:
        metadata: {labels: {app: cart}}
        spec: {containers: [{name: main, image: "cart:1"}]}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedPersistentVolumeClaim
metadata: {name: orders}
spec:
  placement: {clusterSelector: {matchLabels: {disk: fast}}}
  template:
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices}
spec:
  placement: {clusterSelector: {}, maxClusters: 2}
  template: {data: {apple: "3"}}
---
apiVersion: core.hybridapp.io/v1alpha1
kind: Deployable
metadata: {name: db}
spec:
  placement: {deployers: [{name: birch}]}
  hybridtemplates:
  - template: {apiVersion: v1, kind: ConfigMap, data: {role: producer}}
---
apiVersion: core.hybridapp.io/v1alpha1
kind: Deployable
metadata: {name: reports}
spec:
  placement: {deployers: [{name: ash}]}
  dependencies: [{kind: Deployable, name: db}]
  hybridtemplates:
  - template: {apiVersion: v1, kind: ConfigMap, data: {role: consumer}}
