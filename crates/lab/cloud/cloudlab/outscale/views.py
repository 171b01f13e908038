"""Resources as the API shows them, with what follows from other resources."""

from collections.abc import Callable

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID, addresses, kinds
from cloudlab.outscale.account import Account
from cloudlab.outscale.kinds import Kind

# How the public cloud's load balancers appear in rules.
BALANCERS_GROUP = {"AccountId": "outscale-elb", "SecurityGroupName": "outscale-elb-sg"}


def group_names(account: Account, ids: list[str]) -> list[Json]:
    groups = [account.get(kinds.GROUPS, name) for name in ids]
    return [{key: each[key] for key in ("SecurityGroupId", "SecurityGroupName")} for each in groups]


def of_subnet(account: Account, subnet: Json) -> Json:
    usable = addresses.range_of(account, subnet["id"]).num_addresses - 5
    return {"AvailableIpsCount": usable - len(addresses.occupants(account, subnet["id"]))}


def leads_somewhere(account: Account, net_id: str, route: Json) -> bool:
    targets = {"GatewayId": kinds.GATEWAYS, "NatServiceId": kinds.NATS, "VmId": kinds.VMS}
    named = [(kind, route[key]) for key, kind in targets.items() if route.get(key)]
    return all(account.live(kind, id=name, NetId=net_id) for kind, name in named)


def of_table(account: Account, table: Json) -> Json:
    def state(route: Json) -> str:
        return "active" if leads_somewhere(account, table["NetId"], route) else "blackhole"

    return {"Routes": [route | {"State": state(route)} for route in table["Routes"]]}


def of_group(account: Account, group: Json) -> Json:
    flows: dict[str, dict[object, Json]] = {"Inbound": {}, "Outbound": {}}
    for flow, protocol, first, last, peer in group["rules"]:
        blank = {"IpProtocol": protocol, "FromPortRange": first, "ToPortRange": last}
        rule = flows[flow].setdefault((protocol, first, last), blank)
        if "/" in peer:
            rule.setdefault("IpRanges", []).append(peer)
        elif peer == BALANCERS_GROUP["SecurityGroupName"]:
            rule.setdefault("SecurityGroupsMembers", []).append(BALANCERS_GROUP)
        else:
            member = group_names(account, [peer])[0] | {"AccountId": ACCOUNT_ID}
            rule.setdefault("SecurityGroupsMembers", []).append(member)
    return {f"{flow}Rules": list(rules.values()) for flow, rules in flows.items()}


def interface(account: Account, nic: Json, of_link: Json) -> Json:
    """What a NIC and its VM both show."""
    vm = account.get(kinds.VMS, nic["vm"])
    link = None
    if public := addresses.public_address(account, vm):
        link = {"PublicIp": public, "PublicDnsName": addresses.public_name(public)}
        link["PublicIpAccountId"] = ACCOUNT_ID
    shared = {"PrivateDnsName": vm["PrivateDnsName"], "LinkPublicIp": link}
    attachment = {"LinkNicId": nic["link"], "DeviceNumber": 0, "DeleteOnVmDeletion": True}
    return {
        **shared,
        **{key: vm[key] for key in ("NetId", "SubnetId", "IsSourceDestChecked")},
        "NicId": nic["id"],
        "AccountId": ACCOUNT_ID,
        "Description": "Primary network interface",
        "State": "in-use",
        "MacAddress": "aa:00:" + bytes.fromhex(nic["id"][-8:]).hex(":"),
        "LinkNic": {**attachment, **of_link, "State": "attached"},
        "PrivateIps": [{**shared, "IsPrimary": True, "PrivateIp": vm["address"]}],
        "SecurityGroups": group_names(account, vm["groups"]),
    }


def of_nic(account: Account, nic: Json) -> Json:
    return interface(account, nic, {"VmId": nic["vm"], "VmAccountId": ACCOUNT_ID})


def of_vm(account: Account, vm: Json) -> Json:
    def mapping(volume: Json) -> Json:
        [link] = volume["LinkedVolumes"]
        bsu = {key: link[key] for key in ("VolumeId", "State", "DeleteOnVmDeletion")}
        return {"DeviceName": link["DeviceName"], "Bsu": bsu | {"LinkDate": link["date"]}}

    public = addresses.public_address(account, vm)
    nics = [interface(account, nic, {}) for nic in account.live(kinds.NICS, vm=vm["id"])]
    return {
        "PublicIp": public,
        "PublicDnsName": public and addresses.public_name(public),
        "SecurityGroups": group_names(account, vm["groups"]),
        "BlockDeviceMappings": list(map(mapping, account.live(kinds.VOLUMES, vm=vm["id"]))),
        "Nics": nics or None,
    }


def of_public_ip(account: Account, ip: Json) -> Json:
    if not (holder := ip["holder"]):
        return {}
    shown = {"LinkPublicIpId": ip["link"]}
    for kind in (kinds.VMS, kinds.NATS):
        if holder in account.items[kind]:
            shown[kind.id_field] = holder
    for nic in account.live(kinds.NICS, vm=holder):
        private = account.get(kinds.VMS, holder)["address"]
        shown |= {"NicId": nic["id"], "NicAccountId": ACCOUNT_ID, "PrivateIp": private}
    return shown


def of_balancer(account: Account, balancer: Json) -> Json:
    groups = group_names(account, balancer["groups"])
    source = groups[0] | {"AccountId": ACCOUNT_ID} if groups else BALANCERS_GROUP
    return {
        "PrivateIp": balancer["address"] if balancer["subnet"] else None,
        "PublicIp": addresses.public_address(account, balancer),
        "SecurityGroups": balancer["groups"] or None,
        "SourceSecurityGroup": {
            "SecurityGroupName": source["SecurityGroupName"],
            "SecurityGroupAccountId": source["AccountId"],
        },
    }


DERIVED: dict[Kind, Callable[[Account, Json], Json]] = {
    kinds.SUBNETS: of_subnet,
    kinds.TABLES: of_table,
    kinds.GROUPS: of_group,
    kinds.NICS: of_nic,
    kinds.VMS: of_vm,
    kinds.PUBLIC_IPS: of_public_ip,
    kinds.BALANCERS: of_balancer,
}


def show(account: Account, kind: Kind, item: Json) -> Json:
    return item | DERIVED[kind](account, item) if kind in DERIVED else item


def reply_with(account: Account, kind: Kind, item: Json) -> Json:
    return {kind.name: show(account, kind, item)}
