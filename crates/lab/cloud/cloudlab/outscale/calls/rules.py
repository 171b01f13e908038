"""The rules of security groups."""

from collections.abc import Iterator

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID
from cloudlab.outscale.account import Account
from cloudlab.outscale.addresses import parse_range
from cloudlab.outscale.errors import (
    BAD_COMBINATION,
    BAD_VALUE,
    MISSING_PARAMETER,
    NotInTheLab,
    require,
    require_between,
    require_one,
)
from cloudlab.outscale.kinds import GROUPS
from cloudlab.outscale.registry import call, snake_case
from cloudlab.outscale.views import BALANCERS_GROUP, reply_with

Rule = tuple[str, str, int, int, str]

WITH_PORTS = ("tcp", "udp")
NUMBERED = {"1": "icmp", "6": "tcp", "17": "udp"}
NO_SUCH_MEMBER = 5060
FLAT = ("IpProtocol", "FromPortRange", "ToPortRange")


def traffic(group: Json, rule: Json) -> tuple[str, int, int]:
    protocol: str = rule.get("IpProtocol", "-1")
    is_number = protocol.isdecimal() and int(protocol) < 256 and group["NetId"]
    require(is_number or protocol in ("-1", *NUMBERED.values()), 4053, f"No protocol {protocol}.")
    protocol = NUMBERED.get(protocol, protocol)
    if protocol not in NUMBERED.values():
        return protocol, -1, -1
    has_both = "FromPortRange" in rule and "ToPortRange" in rule
    require(has_both, MISSING_PARAMETER, f"{protocol} needs FromPortRange and ToPortRange.")
    first, last = rule["FromPortRange"], rule["ToPortRange"]
    least, most = (0, 65535) if protocol in WITH_PORTS else (-1, 255)
    require_between("FromPortRange", first, least, most, 4064)
    require_between("ToPortRange", last, first if protocol in WITH_PORTS else least, most, 4021)
    return protocol, first, last


def member_of(account: Account, group: Json, member: Json) -> str:
    group_id, name = member.get("SecurityGroupId"), member.get("SecurityGroupName")
    require_one(SecurityGroupId=group_id, SecurityGroupName=name)
    require(not (name and group["NetId"]), BAD_COMBINATION, "In a Net, members go by their id.")
    if member == BALANCERS_GROUP:
        return str(name)
    wanted = {"SecurityGroupName": name} if name else {"id": group_id}
    owner = member.get("AccountId", ACCOUNT_ID)
    found = account.live(GROUPS, NetId=group["NetId"], AccountId=owner, **wanted)
    require(found, NO_SUCH_MEMBER, f"The group '{name or group_id}' doesn't exist there.")
    return str(found[0]["id"])


def nested(flat: Json, verb: str) -> Json:
    """One rule from the call's own parameters."""
    rule = {key: flat[snake_case(key)] for key in FLAT if snake_case(key) in flat}
    if "ip_range" in flat:
        rule["IpRanges"] = [flat["ip_range"]]
    if name := flat.get(f"security_group_name_to_{verb}"):
        member = {"SecurityGroupId" if name.startswith("sg-") else "SecurityGroupName": name}
        member["AccountId"] = flat.get(f"security_group_account_id_to_{verb}", ACCOUNT_ID)
        rule["SecurityGroupsMembers"] = [member]
    return rule


def rules_in(account: Account, group: Json, flow: str, given: Json, verb: str) -> Iterator[Rule]:
    require(flow in ("Inbound", "Outbound"), BAD_VALUE, f"'{flow}' is no Flow.")
    require(flow == "Inbound" or group["NetId"], 8004, "Outbound rules are for Nets only.")
    require(given and given.get("rules") != [], MISSING_PARAMETER, "No rule is given.")
    require("rules" not in given or len(given) == 1, BAD_COMBINATION, "Rules must come alone.")
    for rule in given.get("rules") or [nested(given, verb)]:
        if unknown := {"ServiceIds", "SecurityGroupRuleId"} & set(rule):
            raise NotInTheLab(f"{unknown} in a rule")
        peers = [str(parse_range(text)) for text in rule.get("IpRanges", [])]
        peers += [member_of(account, group, each) for each in rule.get("SecurityGroupsMembers", [])]
        require(peers, BAD_COMBINATION, "A rule needs an IP range or a security group.")
        yield from ((flow, *traffic(group, rule), peer) for peer in peers)


@call
def create_security_group_rule(
    account: Account, security_group_id: str, flow: str, **given: object
) -> Json:
    group = account.get(GROUPS, security_group_id)
    for rule in rules_in(account, group, flow, given, "link"):
        require(rule not in group["rules"], 9005, f"The rule {rule} exists already.")
        group["rules"].append(rule)
    return reply_with(account, GROUPS, group)


@call
def delete_security_group_rule(
    account: Account, security_group_id: str, flow: str, **given: object
) -> Json:
    group = account.get(GROUPS, security_group_id)
    for rule in rules_in(account, group, flow, given, "unlink"):
        require(rule in group["rules"], 5008, f"The rule {rule} doesn't exist.")
        group["rules"].remove(rule)
    return reply_with(account, GROUPS, group)
