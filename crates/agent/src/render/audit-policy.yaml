# Who did what, without bodies, so that no Secret reaches the log.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"]
  # Heartbeats and events would drown everything else.
  - level: None
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events]}
      - {group: events.k8s.io, resources: [events]}
  - level: Metadata
    resources:
      - {group: "", resources: [secrets]}
  # So would the reads of the cluster's own components.
  - level: None
    verbs: [get, list, watch]
    users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:nodes"]
  - level: Metadata
