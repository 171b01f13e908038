# Like Rancher's, it has an empty document, a binding that comes before its role, and a namespace on
# an object that belongs to none.
---
apiVersion: v1
kind: Namespace
metadata: {name: cattle-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: stand-in, namespace: cattle-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cattle-stand-in, namespace: cattle-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cattle-stand-in}
subjects: [{kind: ServiceAccount, name: stand-in, namespace: cattle-system}]
---
apiVersion: v1
kind: Secret
metadata: {name: cattle-credentials-$KEY, namespace: cattle-system}
data:
  url: "$URL"
  token: "$TOKEN"
  namespace: ""
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cattle-stand-in}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
---

---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cattle-cluster-agent, namespace: cattle-system}
spec:
  selector:
    matchLabels: {app: cattle-cluster-agent}
  template:
    metadata:
      labels: {app: cattle-cluster-agent}
    spec:
      serviceAccountName: stand-in
      terminationGracePeriodSeconds: 1
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
        - name: sleeper
          image: kubewright.local/busybox:1
          command: [sleep, "86400"]
          volumeMounts: [{name: credentials, mountPath: /credentials, readOnly: true}]
      volumes:
        - name: credentials
          secret: {secretName: cattle-credentials-$KEY}
