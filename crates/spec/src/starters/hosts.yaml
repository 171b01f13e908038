# A highly available cluster on machines that already exist. Put in their addresses.
# `kubewright validate` checks this file, `plan` shows what it would do, and `apply` does it.
version: 1
name: CLUSTER_NAME
provider:
  hosts: {}
kubernetes:
  version: 1.34.3
access:
  ssh:
    user: ubuntu # needs passwordless sudo
    key: ~/.ssh/id_ed25519
controlPlane:
  hosts: # 1, 3, 5 or 7; a host's name is its identity, so keep it
    - {name: cp-a, address: 192.0.2.10}
    - {name: cp-b, address: 192.0.2.11}
    - {name: cp-c, address: 192.0.2.12}
pools:
  workers:
    hosts:
      - {name: worker-a, address: 192.0.2.20}
      - {name: worker-b, address: 192.0.2.21}
