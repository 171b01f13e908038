"""Route tables, their links and their routes."""

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID
from cloudlab.outscale.account import Account, require_state
from cloudlab.outscale.addresses import parse_range
from cloudlab.outscale.errors import BAD_VALUE, IN_USE, require, require_one
from cloudlab.outscale.kinds import GATEWAYS, NATS, NETS, NICS, SUBNETS, TABLES, VMS
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with


def add_link(account: Account, table: Json, **fields: object) -> str:
    name = account.new_id("rtbassoc")
    link = {"LinkRouteTableId": name, "RouteTableId": table["id"], "NetId": table["NetId"]}
    table["LinkRouteTables"].append(link | fields)
    return name


def add_table(account: Account, net: Json, is_main: bool) -> Json:
    local = {"DestinationIpRange": net["IpRange"], "CreationMethod": "CreateRouteTable"}
    table = account.add(TABLES, NetId=net["id"], Routes=[local], LinkRouteTables=[])
    table["RoutePropagatingVirtualGateways"] = []
    if is_main:
        add_link(account, table, Main=True)
    return table


def is_main(table: Json) -> bool:
    return any(link["Main"] for link in table["LinkRouteTables"])


def linked_tables(account: Account, key: str, value: str) -> list[Json]:
    def has_link(table: Json) -> bool:
        return any(link.get(key) == value for link in table["LinkRouteTables"])

    return list(filter(has_link, account.live(TABLES)))


def unlink_tables(account: Account, key: str, value: str) -> None:
    for table in linked_tables(account, key, value):
        links = table["LinkRouteTables"]
        links[:] = [link for link in links if link["Main"] or link[key] != value]


def table_of(account: Account, subnet_id: str) -> Json:
    if own := linked_tables(account, "SubnetId", subnet_id):
        return own[0]
    net_id = account.get(SUBNETS, subnet_id)["NetId"]
    return next(filter(is_main, account.live(TABLES, NetId=net_id)))


@call
def create_route_table(account: Account, net_id: str) -> Json:
    net = require_state(account.get(NETS, net_id), "available")
    return reply_with(account, TABLES, add_table(account, net, is_main=False))


@call
def delete_route_table(account: Account, route_table_id: str) -> None:
    table = account.get(TABLES, route_table_id)
    require(not table["LinkRouteTables"], IN_USE, f"'{route_table_id}' is linked, or the main one.")
    account.remove(TABLES, table)


@call
def link_route_table(account: Account, route_table_id: str, subnet_id: str) -> Json:
    table = account.get(TABLES, route_table_id)
    subnet = require_state(account.get(SUBNETS, subnet_id), "available", code=6005)
    require(subnet["NetId"] == table["NetId"], 4086, f"'{subnet_id}' is in another Net.")
    is_free = not linked_tables(account, "SubnetId", subnet_id)
    require(is_free, 9059, f"'{subnet_id}' is linked to a route table already.")
    return {"LinkRouteTableId": add_link(account, table, Main=False, SubnetId=subnet_id)}


@call
def unlink_route_table(account: Account, link_route_table_id: str) -> None:
    link = ("LinkRouteTableId", link_route_table_id)
    require(linked_tables(account, *link), 5047, f"'{link_route_table_id}' doesn't exist.")
    unlink_tables(account, *link)
    require(not linked_tables(account, *link), BAD_VALUE, "The main link cannot be removed.")


def target_of(
    account: Account,
    table: Json,
    gateway_id: str | None = None,
    nat_service_id: str | None = None,
    vm_id: str | None = None,
    nic_id: str | None = None,
) -> Json:
    require_one(GatewayId=gateway_id, NatServiceId=nat_service_id, VmId=vm_id, NicId=nic_id)
    if gateway_id is not None:
        target, fields = account.get(GATEWAYS, gateway_id), {"GatewayId": gateway_id}
    elif nat_service_id is not None:
        target = require_state(account.get(NATS, nat_service_id), "available")
        fields = {"NatServiceId": nat_service_id}
    else:
        vm = account.get(VMS, account.get(NICS, nic_id)["vm"] if nic_id else vm_id or "")
        target = require_state(vm, "running", "stopped")
        require(vm["NetId"], 9062, f"'{vm['id']}' is in no Net.")
        nic = account.find(NICS, vm=vm["id"])
        fields = {"VmId": vm["id"], "VmAccountId": ACCOUNT_ID, "NicId": nic["id"]}
    require(target["NetId"] == table["NetId"], 4086, f"'{target['id']}' is not in the table's Net.")
    return fields


@call
def create_route(
    account: Account, route_table_id: str, destination_ip_range: str, **target: str
) -> Json:
    table, block = account.get(TABLES, route_table_id), parse_range(destination_ip_range)
    ranges = [route["DestinationIpRange"] for route in table["Routes"]]
    require(destination_ip_range not in ranges, 9052, f"A route to {block} exists already.")
    require(not block.subnet_of(parse_range(ranges[0])), BAD_VALUE, f"{block} is in the Net.")
    route = {"DestinationIpRange": destination_ip_range, "CreationMethod": "CreateRoute"}
    table["Routes"].append(route | target_of(account, table, **target))
    return reply_with(account, TABLES, table)


@call
def delete_route(account: Account, route_table_id: str, destination_ip_range: str) -> Json:
    table, block = account.get(TABLES, route_table_id), parse_range(destination_ip_range)
    ranges = [route["DestinationIpRange"] for route in table["Routes"]]
    require(destination_ip_range in ranges, 5045, f"There is no route to {block}.")
    require(destination_ip_range != ranges[0], BAD_VALUE, "The local route cannot be changed.")
    del table["Routes"][ranges.index(destination_ip_range)]
    return reply_with(account, TABLES, table)


@call
def update_route(
    account: Account, route_table_id: str, destination_ip_range: str, **target: str
) -> Json:
    delete_route(account, route_table_id, destination_ip_range)
    return create_route(account, route_table_id, destination_ip_range, **target)
