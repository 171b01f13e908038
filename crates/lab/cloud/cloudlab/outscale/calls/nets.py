"""Nets and their subnets."""

from cloudlab import Json
from cloudlab.outscale import SUBREGIONS
from cloudlab.outscale.account import Account, ends, require_state
from cloudlab.outscale.addresses import occupants, parse_range
from cloudlab.outscale.calls.groups import DEFAULT, add_default_group
from cloudlab.outscale.calls.routes import add_table, is_main, unlink_tables
from cloudlab.outscale.errors import IN_USE, require, require_between
from cloudlab.outscale.kinds import GATEWAYS, GROUPS, NETS, SUBNETS, TABLES
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with


def known_subregion(name: str) -> str:
    require(name in SUBREGIONS, 5009, f"The Subregion '{name}' doesn't exist.")
    return name


def available_subnet(account: Account, subnet_id: str) -> Json:
    return require_state(account.get(SUBNETS, subnet_id), "available", code=6005)


def require_unused(item: Json, users: list[Json]) -> None:
    names = ", ".join(user.get("LoadBalancerName") or user["id"] for user in users)
    require(not users, IN_USE, f"'{item['id']}' is in use by {names}.")


@ends(NETS, "pending")
@ends(SUBNETS, "pending")
def become_available(account: Account, item: Json) -> None:
    account.enter(item, "available")


@call
def create_net(account: Account, ip_range: str, tenancy: str = "default") -> Json:
    require_between("A Net's prefix", parse_range(ip_range).prefixlen, 16, 28, 4014)
    require(tenancy in ("default", "dedicated"), 4007, f"'{tenancy}' is no tenancy.")
    net = account.add(NETS, IpRange=ip_range, Tenancy=tenancy, State="pending")
    net["DhcpOptionsSetId"] = "dopt-12345678"
    add_table(account, net, is_main=True)
    add_default_group(account, net["id"])
    return reply_with(account, NETS, net)


@call
def delete_net(account: Account, net_id: str) -> None:
    net = require_state(account.get(NETS, net_id), "available")
    tables, groups = account.live(TABLES, NetId=net_id), account.live(GROUPS, NetId=net_id)
    users = account.live(SUBNETS, NetId=net_id) + account.live(GATEWAYS, NetId=net_id)
    users += [table for table in tables if not is_main(table)]
    users += [group for group in groups if group["SecurityGroupName"] != DEFAULT]
    require_unused(net, users)
    account.remove(TABLES, tables[0])
    account.remove(GROUPS, groups[0])
    account.remove(NETS, net)


@call
def create_subnet(
    account: Account, net_id: str, ip_range: str, subregion_name: str = SUBREGIONS[0]
) -> Json:
    net, block = require_state(account.get(NETS, net_id), "available"), parse_range(ip_range)
    require_between("A Subnet's prefix", block.prefixlen, 16, 29, 4014)
    require(block.subnet_of(parse_range(net["IpRange"])), 9044, f"{block} is not in the Net.")
    for other in account.live(SUBNETS, NetId=net_id):
        is_apart = not block.overlaps(parse_range(other["IpRange"]))
        require(is_apart, 9058, f"{block} overlaps '{other['id']}'.")
    subnet = account.add(SUBNETS, NetId=net_id, IpRange=ip_range, State="pending")
    subnet.update(SubregionName=known_subregion(subregion_name), MapPublicIpOnLaunch=False)
    return reply_with(account, SUBNETS, subnet)


@call
def update_subnet(account: Account, subnet_id: str, map_public_ip_on_launch: bool) -> Json:
    subnet = available_subnet(account, subnet_id)
    subnet["MapPublicIpOnLaunch"] = map_public_ip_on_launch
    return reply_with(account, SUBNETS, subnet)


@call
def delete_subnet(account: Account, subnet_id: str) -> None:
    subnet = available_subnet(account, subnet_id)
    require_unused(subnet, occupants(account, subnet_id))
    unlink_tables(account, "SubnetId", subnet_id)
    account.remove(SUBNETS, subnet)
