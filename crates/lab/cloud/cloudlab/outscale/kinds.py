"""The kinds of resource."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    # As in the API's `CreateNet`, `Nets` and `NetId`.
    name: str
    prefix: str
    not_found: int
    # As in `ReadTags`.
    resource_type: str | None

    @property
    def id_field(self) -> str:
        return f"{self.name}Id"


NETS = Kind("Net", "vpc", 5065, "vpc")
SUBNETS = Kind("Subnet", "subnet", 5057, "subnet")
GATEWAYS = Kind("InternetService", "igw", 5019, "internet-gateway")
NATS = Kind("NatService", "nat", 5032, "natgateway")
TABLES = Kind("RouteTable", "rtb", 5046, "route-table")
PUBLIC_IPS = Kind("PublicIp", "eipalloc", 5025, "public-ip")
GROUPS = Kind("SecurityGroup", "sg", 5020, "security-group")
KEYPAIRS = Kind("Keypair", "key", 5071, "keypair")
VMS = Kind("Vm", "i", 5063, "instance")
NICS = Kind("Nic", "eni", 5036, "network-interface")
VOLUMES = Kind("Volume", "vol", 5064, "volume")
IMAGES = Kind("Image", "ami", 5023, "image")
SNAPSHOTS = Kind("Snapshot", "snap", 5054, "snapshot")
# The API knows these by name alone, and has other calls for their tags.
BALANCERS = Kind("LoadBalancer", "lb", 5030, None)

KINDS = [NETS, SUBNETS, GATEWAYS, NATS, TABLES, PUBLIC_IPS, GROUPS, KEYPAIRS, VMS, NICS, VOLUMES]
KINDS += [IMAGES, SNAPSHOTS, BALANCERS]
