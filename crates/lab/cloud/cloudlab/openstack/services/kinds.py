"""The kinds of resource that a project can own, and how to list each."""

from dataclasses import dataclass

from cloudlab import Json


@dataclass(frozen=True)
class Kind:
    # The `openstack` client's word for it.
    noun: str
    service: str
    path: str
    # Where the reply has its items.
    key: str
    client_options: str = ""


# Every project sees the external network.
OWN = "--project={project}"

KINDS = [
    Kind("server", "compute", "/v2.1/servers", "servers", "--no-name-lookup"),
    Kind("keypair", "compute", "/v2.1/os-keypairs", "keypairs"),
    Kind("server group", "compute", "/v2.1/os-server-groups", "server_groups"),
    Kind("volume", "volumev3", "/v3/{project}/volumes", "volumes"),
    Kind("network", "network", "/v2.0/networks?project_id={project}", "networks", OWN),
    Kind("subnet", "network", "/v2.0/subnets?project_id={project}", "subnets", OWN),
    Kind("router", "network", "/v2.0/routers", "routers"),
    Kind("port", "network", "/v2.0/ports", "ports"),
    Kind("floating ip", "network", "/v2.0/floatingips", "floatingips"),
    Kind("security group", "network", "/v2.0/security-groups", "security_groups"),
    Kind("security group rule", "network", "/v2.0/security-group-rules", "security_group_rules"),
    Kind("loadbalancer", "load-balancer", "/v2/lbaas/loadbalancers", "loadbalancers"),
    Kind(
        "application credential",
        "identity",
        "/v3/users/{user}/application_credentials",
        "application_credentials",
    ),
]


def line(kind: Kind, item: Json) -> str:
    """Takes an API's fields or the client's columns."""
    item = item.get("keypair", item)
    fields = {name.lower().replace(" ", "_"): value for name, value in item.items()}
    name = fields.get("name") or fields.get("floating_ip_address") or "-"
    return f"{kind.noun.replace(' ', '-')} {name} {fields.get('fingerprint') or fields['id']}"
