"""Describes an account's VMs, routes, security groups, balancers and images for the fleet."""

from collections.abc import Iterator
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
    Route,
    Rule,
    Target,
)
from cloudlab.outscale import addresses, user_data
from cloudlab.outscale.account import Account, tags_of
from cloudlab.outscale.calls.routes import table_of
from cloudlab.outscale.calls.rules import WITH_PORTS
from cloudlab.outscale.kinds import BALANCERS, GROUPS, IMAGES, NATS, NETS, VMS
from cloudlab.outscale.views import BALANCERS_GROUP, leads_somewhere

IDLE_SECONDS = 60
# Without this tag on the Net, security groups do not apply within a subnet.
FILTERS_SUBNETS = "osc.fcu.enable_lan_security_groups"


def rules_of(account: Account, group_ids: list[str]) -> Iterator[Rule]:
    for group_id in group_ids:
        for flow, protocol, first, last, peer in account.get(GROUPS, group_id)["rules"]:
            if flow == "Inbound":
                yield Rule(
                    protocol=None if protocol == "-1" else protocol,
                    ports=(first, last) if protocol in WITH_PORTS else None,
                    ranges=(peer,) if "/" in peer else (),
                    groups=() if "/" in peer else (peer,),
                )


def way_out(account: Account, subnet_id: str) -> Json:
    """The subnet's default route, or an empty one."""
    table = table_of(account, subnet_id)
    default = (route for route in table["Routes"] if route["DestinationIpRange"] == EVERYWHERE)
    return next((route for route in default if leads_somewhere(account, table["NetId"], route)), {})


def nat_address(account: Account, route: Json) -> str | None:
    for nat in account.live(NATS, id=route.get("NatServiceId"), State="available"):
        if way_out(account, nat["subnet"]).get("GatewayId"):
            return addresses.public_address(account, nat)
    return None


def routes_of(account: Account, subnet_id: str) -> tuple[Route, ...]:
    routes = table_of(account, subnet_id)["Routes"]
    return tuple(Route(route["DestinationIpRange"], route.get("VmId")) for route in routes)


def port_of(account: Account, holder: Json) -> Port:
    subnet_id, groups = holder["subnet"], tuple(holder["groups"])
    rules = tuple(rules_of(account, holder["groups"]))
    if not groups:
        # A load balancer of the public cloud, which is open to all.
        groups, rules = (BALANCERS_GROUP["SecurityGroupName"],), (Rule(ranges=(EVERYWHERE,)),)
    if subnet_id and FILTERS_SUBNETS not in tags_of(account.get(NETS, holder["NetId"])):
        rules += (Rule(ranges=(str(addresses.range_of(account, subnet_id)),)),)
    route = way_out(account, subnet_id) if subnet_id else {}
    is_exposed = not subnet_id or route.get("GatewayId")
    public = addresses.public_address(account, holder) if is_exposed else None
    prefix = addresses.range_of(account, subnet_id).prefixlen
    return Port(
        interface=IPv4Interface(f"{holder['address']}/{prefix}"),
        network=holder["NetId"] or "public cloud",
        groups=groups,
        rules=rules,
        public_address=public,
        outward_address=public or nat_address(account, route),
        routes=routes_of(account, subnet_id) if subnet_id else (),
        checks_addresses=holder.get("IsSourceDestChecked", True),
    )


def machine_of(account: Account, vm: Json) -> Machine:
    return Machine(
        id=vm["id"],
        hostname=vm["PrivateDnsName"].partition(".")[0],
        port=port_of(account, vm),
        user_data=user_data.parse(vm["UserData"]).visible,
        public_keys=tuple(vm["public_keys"]),
        is_on=vm["State"] == "running",
        image=vm["ImageId"] if vm["image_source"] else None,
        reboots=vm["reboots"],
    )


def listeners_of(account: Account, balancer: Json) -> Iterator[Listener]:
    health, name = balancer["HealthCheck"], balancer["LoadBalancerName"]
    protocol = "TLS" if health["Protocol"] == "SSL" else health["Protocol"]
    check = Check(protocol, health["Port"], health.get("Path", "/"), "200")
    vms = [account.get(VMS, vm_id) for vm_id in balancer["BackendVmIds"]]
    for listener in balancer["Listeners"]:
        targets = tuple(Target(vm["id"], vm["address"], listener["BackendPort"]) for vm in vms)
        port = listener["LoadBalancerPort"]
        yield Listener(port, name, targets, check, fails_open=False, idle_seconds=IDLE_SECONDS)


def layout_of(account: Account) -> Layout:
    account.settle()
    layout = Layout()
    for image in account.live(IMAGES):
        if image["source"]:
            layout.images[image["id"]] = image["source"]
    for vm in account.live(VMS):
        # A VM's disk outlives the image that it came from.
        if vm["image_source"]:
            layout.images[vm["ImageId"]] = vm["image_source"]
        if vm["has_disk"] and vm["State"] != "shutting-down":
            layout.machines.append(machine := machine_of(account, vm))
            for name in (machine.hostname, vm["PrivateDnsName"]):
                layout.names[name] = [vm["address"]]
            if public := addresses.public_address(account, vm):
                layout.names[addresses.public_name(public)] = [public]
    for balancer in account.live(BALANCERS, State="active"):
        ports, listeners = (port_of(account, balancer),), tuple(listeners_of(account, balancer))
        layout.balancers.append(Balancer(balancer["id"], ports, listeners, allows_hairpin=True))
        address = addresses.public_address(account, balancer) or balancer["address"]
        layout.names[balancer["DnsName"].lower()] = [address]
    return layout
