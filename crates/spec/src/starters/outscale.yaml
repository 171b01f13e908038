# A highly available cluster on Outscale, in a new Net.
# `kubewright validate` checks this file, `plan` shows what it would do, and `apply` does it.
version: 1
name: CLUSTER_NAME
provider:
  outscale: # credentials come from OSC_PROFILE and the other usual places
    region: eu-west-2
    zones: [eu-west-2a]
kubernetes:
  version: 1.34.3
network:
  cidr: 10.0.0.0/16 # the nodes' addresses
access: # replace 198.51.100.0/24 with the addresses that you connect from
  api: {exposure: public, from: [198.51.100.0/24]}
  ssh: {via: bastion, from: [198.51.100.0/24]}
nodeDefaults:
  image: ami-12345678 # replace with the id of an Ubuntu or Debian image in the region
controlPlane:
  count: 3 # 1, 3, 5 or 7; three survive the loss of one
  machine: tinav6.c2r4p1
pools:
  workers:
    count: 2
    machine: tinav6.c4r8p2
