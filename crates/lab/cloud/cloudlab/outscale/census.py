"""One line for every live resource of the account: its kind and id, then details and tags."""

from collections.abc import Iterator

from cloudlab.outscale import kinds
from cloudlab.outscale.account import Account, is_own, tags_of

DETAILS = ("IpRange", "PublicIp", "SecurityGroupName", "KeypairName", "ImageName", "NetId")


def line(*words: object) -> str:
    return " ".join(str(word) for word in words if word is not None)


def resources(account: Account) -> Iterator[str]:
    for kind in kinds.KINDS:
        for item in filter(is_own, account.live(kind)):
            details = (item.get(key) for key in DETAILS if key != kind.id_field)
            tags = (f"{key}={value}" for key, value in sorted(tags_of(item).items()))
            yield line(kind.name, item.get("LoadBalancerName", item["id"]), *details, *tags)


def parts(account: Account) -> Iterator[str]:
    for group in account.live(kinds.GROUPS):
        for flow, protocol, first, last, peer in group["rules"]:
            yield line("Rule", group["id"], flow, protocol, first, last, peer)
    for table in account.live(kinds.TABLES):
        for route in table["Routes"]:
            target = route.get("GatewayId") or route.get("NatServiceId") or route.get("VmId")
            yield line("Route", table["id"], route["DestinationIpRange"], target or "local")
        for link in table["LinkRouteTables"]:
            yield line("LinkRouteTable", table["id"], link.get("SubnetId", "main"))
    for ip in account.live(kinds.PUBLIC_IPS):
        if ip["holder"]:
            yield line("LinkPublicIp", ip["id"], ip["holder"])
    for balancer in account.live(kinds.BALANCERS):
        name = balancer["LoadBalancerName"]
        for listener in balancer["Listeners"]:
            yield line("Listener", name, listener["LoadBalancerPort"], listener["BackendPort"])
        yield from (line("Backend", name, vm) for vm in balancer["BackendVmIds"])


def census(account: Account) -> list[str]:
    account.settle()
    return sorted([*resources(account), *parts(account)])
