# A highly available cluster on AWS, in a new VPC.
# `kubewright validate` checks this file, `plan` shows what it would do, and `apply` does it.
version: 1
name: CLUSTER_NAME
provider:
  aws: # credentials come from AWS_PROFILE and the other usual places
    region: eu-west-1
    zones: [eu-west-1a, eu-west-1b, eu-west-1c]
kubernetes:
  version: 1.34.3
network:
  cidr: 10.0.0.0/16 # the nodes' addresses
access: # replace 198.51.100.0/24 with the addresses that you connect from
  api: {exposure: public, from: [198.51.100.0/24]}
  ssh: {via: bastion, from: [198.51.100.0/24]}
controlPlane:
  count: 3 # 1, 3, 5 or 7; three survive the loss of one
  machine: m6i.large
pools:
  workers:
    count: 2
    machine: m6i.xlarge
