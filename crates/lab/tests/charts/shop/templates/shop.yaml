apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  # As rendered charts often have.
  labels: {twice: a, twice: a}
  annotations: {greeting: {{ .Values.greeting | default "none" | toJson }}, chart: {{ .Chart.Version }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: kubewright.local/busybox:1
          command: [sleep, "9999"]
          # The API spells this differently.
          resources: {limits: {cpu: 0.5}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec: {ports: [{port: 80}]}
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: stock}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if .Values.slow }}
---
apiVersion: v1
kind: Pod
metadata:
  name: migration
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: "kubewright.local/busybox:1", command: [sleep, "3"]}]
{{- end }}
