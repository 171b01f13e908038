apiVersion: apps/v1
kind: DaemonSet
metadata: {name: stand-in}
spec:
  selector: {matchLabels: {app: stand-in}}
  template:
    metadata: {labels: {app: stand-in}}
    spec:
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: kubewright.local/busybox:1
          command:
            - sh
            - -c
            - |
              while sleep 3; do
                chroot /host /usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf \
                  taint nodes --all node.cloudprovider.kubernetes.io/uninitialized-
              done
          volumeMounts: [{name: host, mountPath: /host}]
      volumes: [{name: host, hostPath: {path: /}}]
