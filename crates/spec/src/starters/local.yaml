# A highly available cluster in Docker containers on this machine.
# `kubewright validate` checks this file, `plan` shows what it would do, and `apply` does it.
version: 1
name: CLUSTER_NAME
provider:
  local: {}
kubernetes:
  version: 1.34.3
artifacts:
  source: packages # images are made on this machine, so no image registry is needed
controlPlane:
  count: 3 # 1, 3, 5 or 7; three survive the loss of one
pools:
  workers:
    count: 2
