# Drains two nodes, one after the other, and runs a Job on each.
apiVersion: clusterresources.instaclustr.com/v1beta1
kind: NodeReload
metadata:
  name: reload-birch
  namespace: kube-federation-system # no other namespace counts
spec:
  nodes:
    - nodeID: birch/birch-node-1
    - nodeID: birch-node-2 # a name or UID is enough if no other member has it
  timeout: 15m
  # Without a Job, the hub waits for something else to reboot each node.
  job:
    metadata:
      namespace: kube-system
    spec:
      backoffLimit: 0
      template:
        spec:
          hostPID: true
          containers:
            - name: reload
              image: busybox:1.37
              command: [nsenter, -t, "1", -m, --, systemctl, restart, containerd]
              securityContext:
                privileged: true
