# A highly available cluster on OpenStack, in a new network.
# `kubewright validate` checks this file, `plan` shows what it would do, and `apply` does it.
version: 1
name: CLUSTER_NAME
provider:
  openstack: # credentials come from OS_CLOUD and clouds.yaml, or from an openrc file
    externalNetwork: public # where floating IPs come from
kubernetes:
  version: 1.34.3
network:
  cidr: 10.0.0.0/16 # the nodes' addresses
access: # replace 198.51.100.0/24 with the addresses that you connect from
  api: {exposure: public, from: [198.51.100.0/24]}
  ssh: {via: control-plane, from: [198.51.100.0/24]}
nodeDefaults:
  image: ubuntu-24.04 # a name or id from `openstack image list`
controlPlane:
  count: 3 # 1, 3, 5 or 7; three survive the loss of one
  machine: m1.medium
pools:
  workers:
    count: 2
    machine: m1.large
