"""Load balancers."""

import re

from cloudlab import Json
from cloudlab.outscale import REGION
from cloudlab.outscale.account import Account, ends, tags_of
from cloudlab.outscale.addresses import new_public_address, private_address
from cloudlab.outscale.calls import public_ips
from cloudlab.outscale.calls.groups import chosen_groups
from cloudlab.outscale.calls.listeners import PROTOCOLS, active, add_listeners
from cloudlab.outscale.calls.nets import available_subnet, known_subregion
from cloudlab.outscale.calls.tags import set_tags
from cloudlab.outscale.errors import (
    BAD_COMBINATION,
    BAD_VALUE,
    require,
    require_between,
    require_one,
)
from cloudlab.outscale.kinds import BALANCERS, PUBLIC_IPS
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with

NAME = "(?!-)[a-zA-Z0-9-]{1,32}(?<!-)"
PUBLIC, INTERNAL = "internet-facing", "internal"
USUAL_CHECK = {"Protocol": "TCP", "CheckInterval": 30, "Timeout": 5}
USUAL_CHECK |= {"HealthyThreshold": 10, "UnhealthyThreshold": 2}
CHECK_LIMITS = {"Port": (1, 65535), "CheckInterval": (5, 600), "Timeout": (2, 60)}
CHECK_LIMITS |= {"HealthyThreshold": (2, 10), "UnhealthyThreshold": (2, 10)}


def place(account: Account, subnets: list[str] | None, subregions: list[str] | None) -> Json:
    require_one(Subnets=subnets, SubregionNames=subregions)
    names = subnets or subregions or []
    require(len(names) == 1, 8010, "A load balancer is in one Subnet or Subregion.")
    subnet = available_subnet(account, names[0]) if subnets else {}
    return {
        "NetId": subnet.get("NetId"),
        "Subnets": subnets or [],
        "SubregionNames": [subnet.get("SubregionName") or known_subregion(names[0])],
        "subnet": subnet.get("id"),
        "address": private_address(account, subnet.get("id")),
    }


def set_groups(account: Account, balancer: Json, ids: list[str] | None) -> None:
    net_id = balancer["NetId"]
    require(net_id or ids is None, BAD_COMBINATION, "SecurityGroups is for Nets only.")
    balancer["groups"] = chosen_groups(account, net_id, ids or []) if net_id else []


def set_address(account: Account, balancer: Json, public_ip: str | None) -> None:
    if balancer["LoadBalancerType"] == INTERNAL:
        require(public_ip is None, BAD_COMBINATION, "An internal load balancer has no PublicIp.")
        return
    is_exposed = public_ips.can_be_public(account, balancer["NetId"])
    require(is_exposed, 9027, "The Net has no internet service.")
    public_ips.detach_from(account, balancer)
    if public_ip:
        public_ips.attach(account, account.find(PUBLIC_IPS, PublicIp=public_ip), balancer)
    else:
        balancer["lent_address"] = new_public_address(account)


def set_check(balancer: Json, check: Json) -> None:
    for key, limits in CHECK_LIMITS.items():
        require_between(key, check[key], *limits)
    require(check["Protocol"] in PROTOCOLS, 4053, f"The protocols are {PROTOCOLS}.")
    is_web = "HTTP" in check["Protocol"]
    require(is_web or "Path" not in check, BAD_COMBINATION, "Path is for HTTP and HTTPS only.")
    require(re.fullmatch(r"/\S*", check.get("Path", "/")), BAD_VALUE, "The Path is not valid.")
    balancer["HealthCheck"] = {"Path": "/"} | check if is_web else check


@call
def create_load_balancer(
    account: Account,
    load_balancer_name: str,
    listeners: list[Json],
    load_balancer_type: str | None = None,
    subnets: list[str] | None = None,
    subregion_names: list[str] | None = None,
    security_groups: list[str] | None = None,
    public_ip: str | None = None,
    tags: list[Json] | None = None,
) -> Json:
    name, scheme = load_balancer_name, load_balancer_type or PUBLIC
    require(re.fullmatch(NAME, name), 4036, f"'{name}' is no LoadBalancerName.")
    require(scheme in (PUBLIC, INTERNAL), 4060, f"'{scheme}' is no LoadBalancerType.")
    require(subnets or not load_balancer_type, BAD_COMBINATION, "A type is for Nets only.")
    for other in list(account.items[BALANCERS].values()):
        if other["LoadBalancerName"] == name:
            require(other["State"] == "deleted", 9013, f"The name '{name}' already exists.")
            account.remove(BALANCERS, other)
    host = f"internal-{name}" if scheme == INTERNAL else name
    balancer = account.add(
        BALANCERS,
        **place(account, subnets, subregion_names),
        LoadBalancerName=name,
        LoadBalancerType=scheme,
        DnsName=f"{host}-{account.next_serial():09}.{REGION}.lbu.outscale.com",
        State="provisioning",
        Listeners=[],
        BackendVmIds=[],
    )
    add_listeners(balancer, listeners)
    set_check(balancer, USUAL_CHECK | {"Port": listeners[0]["BackendPort"]})
    set_groups(account, balancer, security_groups)
    set_address(account, balancer, public_ip)
    set_tags(balancer, tags_of({"Tags": tags or []}))
    return reply_with(account, BALANCERS, balancer)


@ends(BALANCERS, "provisioning")
def open_balancer(account: Account, balancer: Json) -> None:
    account.enter(balancer, "active")


@call
def update_load_balancer(
    account: Account,
    load_balancer_name: str,
    health_check: Json | None = None,
    security_groups: list[str] | None = None,
    public_ip: str | None = None,
) -> Json:
    require_one(HealthCheck=health_check, SecurityGroups=security_groups, PublicIp=public_ip)
    balancer = active(account, load_balancer_name)
    if health_check is not None:
        set_check(balancer, health_check)
    elif security_groups is not None:
        set_groups(account, balancer, security_groups)
    else:
        set_address(account, balancer, public_ip)
    return reply_with(account, BALANCERS, balancer)


@call
def delete_load_balancer(account: Account, load_balancer_name: str) -> Json:
    balancer = account.find(BALANCERS, LoadBalancerName=load_balancer_name)
    if balancer["State"] != "deleting":
        account.enter(balancer, "deleting")
    return reply_with(account, BALANCERS, balancer)


@ends(BALANCERS, "deleting")
def close_balancer(account: Account, balancer: Json) -> None:
    public_ips.detach_from(account, balancer)
    balancer.update(groups=[], BackendVmIds=[])
    account.enter(balancer, "deleted")
