"""What the cloud offers to every project."""

from cloudlab.openstack.services import schemas
from cloudlab.openstack.services.api import (
    ADMIN,
    PASSWORD,
    REGION,
    ApiError,
    Client,
    Login,
    Wire,
    url_of,
)
from cloudlab.openstack.services.settings import HYPERVISORS
from cloudlab.openstack.services.tenants import MEMBER_ROLES, add_tenant

VERSIONS = {"compute": "/v2.1", "volumev3": "/v3/%(project_id)s"}
NAMES = {"image": "glance", "placement": "placement", "compute": "nova", "network": "neutron"}
NAMES |= {"load-balancer": "octavia", "volumev3": "cinderv3"}

# Cores, megabytes of memory, gigabytes of disk.
FLAVORS = {
    "m1.small": (1, 2048, 20),
    "m1.medium": (2, 4096, 40),
    "m1.large": (4, 8192, 80),
    "m1.diskless": (2, 4096, 0),
    "m1.nowhere": (2, 4096, 1_000_000),
}
# The lowest addresses are left to the lab's visitors.
PUBLIC_POOL = {"start": "203.0.113.20", "end": "203.0.113.254"}


def fill_catalog() -> None:
    admin = Client(Wire(), ADMIN)
    for kind, name in NAMES.items():
        service = admin.create("identity", "/v3/services", "service", type=kind, name=name)
        url = url_of(kind) + VERSIONS.get(kind, "")
        for interface in ("public", "internal"):
            place = {"service_id": service, "interface": interface, "region_id": REGION}
            admin.create("identity", "/v3/endpoints", "endpoint", url=url, **place)
    known = [role["name"] for role in admin.every("identity", "/v3/roles", "roles")]
    for role in {"service", *MEMBER_ROLES}.difference(known):
        admin.create("identity", "/v3/roles", "role", name=role)
    add_tenant(admin, Login("service", PASSWORD), ["admin", "service"])


def add_hypervisors(admin: Client) -> None:
    schemas.manage("nova", "cell_v2 discover_hosts")
    for zone in sorted(set(HYPERVISORS.values())):
        path = "/v2.1/os-aggregates"
        group = admin.create("compute", path, "aggregate", name=zone, availability_zone=zone)
        for host in (host for host, own in HYPERVISORS.items() if own == zone):
            admin.call("POST", "compute", f"{path}/{group}/action", {"add_host": {"host": host}})


def add_flavors(admin: Client) -> None:
    path = "/v2.1/flavors"
    ids = {
        name: admin.create("compute", path, "flavor", name=name, vcpus=cores, ram=ram, disk=disk)
        for name, (cores, ram, disk) in FLAVORS.items()
    }
    # With a boot volume, its disk does not count.
    lacking = {"extra_specs": {"resources:VGPU": "1"}}
    admin.call("POST", "compute", f"{path}/{ids['m1.nowhere']}/os-extra_specs", lacking)


def add_image(admin: Client) -> None:
    facts = {"name": "lab-image", "disk_format": "raw", "container_format": "bare"}
    image = admin.call("POST", "image", "/v2/images", facts | {"visibility": "public"})
    headers = admin.headers | {"content-type": "application/octet-stream"}
    reply = admin.wire.send("PUT", "image", image["file"], headers, bytes(1024))
    if reply.status >= 400:
        raise ApiError(reply)


def add_public_network(admin: Client) -> None:
    kind = {"provider:network_type": "flat", "provider:physical_network": "public"}
    facts = {"name": "public", "router:external": True, **kind}
    network = admin.create("network", "/v2.0/networks", "network", **facts)
    facts = {"name": "public", "network_id": network, "ip_version": 4, "enable_dhcp": False}
    facts |= {"cidr": "203.0.113.0/24", "allocation_pools": [PUBLIC_POOL]}
    admin.create("network", "/v2.0/subnets", "subnet", **facts)


def add_resources() -> None:
    admin = Client(Wire(), ADMIN)
    add_hypervisors(admin)
    add_flavors(admin)
    add_image(admin)
    add_public_network(admin)
    admin.create("volumev3", "/v3/types", "volume_type", name="fast")
