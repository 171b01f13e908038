"""Describes a project's servers, security groups and load balancers for the fleet."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Interface

from cloudlab import Json
from cloudlab.machines.model import (
    EVERYWHERE,
    Balancer,
    Check,
    Layout,
    Listener,
    Machine,
    Port,
    Rule,
    Target,
)

WITH_PORTS = ("tcp", "udp", "sctp", "6", "17", "132")
# Where Neutron's name is not the system's, or not every system's.
PROTOCOLS = {"ipip": "4", "vrrp": "112", "any": None, "0": None}
CHECKS = {"HTTP": "HTTP", "HTTPS": "HTTPS", "TLS-HELLO": "TLS"}


@dataclass
class Resources:
    """As the APIs give them to an administrator."""

    servers: list[Json] = field(default_factory=list)
    networks: list[Json] = field(default_factory=list)
    subnets: list[Json] = field(default_factory=list)
    routers: list[Json] = field(default_factory=list)
    ports: list[Json] = field(default_factory=list)
    floating_ips: list[Json] = field(default_factory=list)
    rules: list[Json] = field(default_factory=list)
    balancers: list[Json] = field(default_factory=list)
    listeners: list[Json] = field(default_factory=list)
    monitors: list[Json] = field(default_factory=list)
    # By pool.
    members: dict[str, list[Json]] = field(default_factory=dict)


def having(items: list[Json], name: str, value: object) -> list[Json]:
    return sorted((item for item in items if item[name] == value), key=lambda item: item["id"])


def rule_for(rule: Json) -> Rule:
    protocol, group = rule["protocol"], rule["remote_group_id"]
    has_ports = protocol in WITH_PORTS and rule["port_range_min"]
    return Rule(
        protocol=PROTOCOLS.get(protocol, protocol),
        ports=(rule["port_range_min"], rule["port_range_max"]) if has_ports else None,
        ranges=() if group else (rule["remote_ip_prefix"] or EVERYWHERE,),
        groups=(group,) if group else (),
    )


def rules_of(found: Resources, port: Json) -> Iterator[Rule]:
    if not port["port_security_enabled"]:
        yield Rule(ranges=(EVERYWHERE,))
    for group in sorted(port["security_groups"]):
        for rule in having(found.rules, "security_group_id", group):
            if (rule["direction"], rule["ethertype"]) == ("ingress", "IPv4"):
                yield rule_for(rule)


def router_address(found: Resources, subnet_id: str) -> str | None:
    """What the outside sees of the subnet's machines that have no floating address."""
    for port in found.ports:
        if any(fixed["subnet_id"] == subnet_id for fixed in port["fixed_ips"]):
            for router in having(found.routers, "id", port["device_id"]):
                gateway = router["external_gateway_info"]
                if gateway and gateway["enable_snat"] and gateway["external_fixed_ips"]:
                    return str(gateway["external_fixed_ips"][0]["ip_address"])
    return None


def ports_where(found: Resources, name: str, value: str) -> Iterator[Port]:
    for port in having(found.ports, name, value):
        fixed = next((each for each in port["fixed_ips"] if "." in each["ip_address"]), None)
        subnets = having(found.subnets, "id", fixed["subnet_id"]) if fixed else []
        networks = having(found.networks, "id", port["network_id"])
        # They may have been deleted since the ports were read.
        if not (fixed and subnets and networks):
            continue
        [subnet], [network] = subnets, networks
        floating = having(found.floating_ips, "port_id", port["id"])
        public = floating[0]["floating_ip_address"] if floating else None
        yield Port(
            interface=IPv4Interface(f"{fixed['ip_address']}/{subnet['cidr'].partition('/')[2]}"),
            network=network["id"],
            groups=tuple(sorted(port["security_groups"])),
            rules=tuple(rules_of(found, port)),
            public_address=public,
            outward_address=public or router_address(found, subnet["id"]),
            mtu=network["mtu"],
        )


def machines(found: Resources) -> Iterator[Machine]:
    for server in found.servers:
        if port := next(ports_where(found, "device_id", server["id"]), None):
            yield Machine(
                id=server["id"],
                hostname=server["OS-EXT-SRV-ATTR:hostname"],
                port=port,
                user_data=b64decode(server["OS-EXT-SRV-ATTR:user_data"] or ""),
                public_keys=tuple(server["public_keys"]),
                is_on=server["OS-EXT-STS:vm_state"] == "active",
            )


def check_of(found: Resources, pool: str, members: list[Json]) -> Check | None:
    for monitor in having(found.monitors, "pools", [{"id": pool}]):
        return Check(
            protocol=CHECKS.get(monitor["type"], "TCP"),
            port=members[0]["monitor_port"] if members else None,
            path=monitor["url_path"] or "/",
            statuses=(monitor["expected_codes"] or "200").replace(" ", ""),
        )
    return None


def listener_for(found: Resources, listener: Json) -> Listener:
    pool = listener["default_pool_id"] or ""
    members = having(found.members.get(pool, []), "admin_state_up", True)
    members = [member for member in members if member["weight"]]
    return Listener(
        port=listener["protocol_port"],
        pool=pool,
        targets=tuple(Target(own["id"], own["address"], own["protocol_port"]) for own in members),
        check=check_of(found, pool, members),
        fails_open=False,
        idle_seconds=min(listener["timeout_client_data"], listener["timeout_member_data"]) // 1000,
    )


def admission(listener: Json) -> Rule:
    ranges = tuple(sorted(listener["allowed_cidrs"] or [EVERYWHERE]))
    return Rule("tcp", (listener["protocol_port"],) * 2, ranges)


def balancers(found: Resources) -> Iterator[Balancer]:
    for balancer in having(found.balancers, "admin_state_up", True):
        listeners = having(found.listeners, "loadbalancers", [{"id": balancer["id"]}])
        listeners = having(listeners, "admin_state_up", True)
        amphora = next(ports_where(found, "device_id", f"amphora-of-{balancer['id']}"), None)
        front = next(ports_where(found, "id", balancer["vip_port_id"]), None)
        if amphora and front:
            front = replace(front, groups=(), rules=tuple(map(admission, listeners)))
            served = tuple(listener_for(found, listener) for listener in listeners)
            yield Balancer(balancer["id"], (amphora, front), served, allows_hairpin=True)


def lay_out(found: Resources) -> Layout:
    layout = Layout(list(machines(found)), list(balancers(found)))
    addresses = [port.address for port in layout.ports]
    if len(set(addresses)) < len(addresses):
        raise RuntimeError(f"the lab cannot route networks that overlap: {sorted(addresses)}")
    return layout
