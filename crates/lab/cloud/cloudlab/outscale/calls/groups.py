"""Security groups."""

import re

from cloudlab import Json
from cloudlab.machines.model import EVERYWHERE
from cloudlab.outscale import ACCOUNT_ID
from cloudlab.outscale.account import Account, require_state
from cloudlab.outscale.errors import BAD_VALUE, IN_USE, require, require_one
from cloudlab.outscale.kinds import BALANCERS, GROUPS, NETS, VMS
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with

DEFAULT = "default"
TEXT = r"[\w .:/()#,@\[\]+=&;{}!$*-]{1,255}"


def add_group(account: Account, net_id: str | None, name: str, description: str) -> Json:
    """A rule is its flow, protocol, first and last port, and one range or group."""
    rules = [("Outbound", "-1", -1, -1, EVERYWHERE)] if net_id else []
    group = account.add(GROUPS, NetId=net_id, AccountId=ACCOUNT_ID, rules=rules)
    group.update(SecurityGroupName=name, Description=description)
    return group


def add_default_group(account: Account, net_id: str | None) -> None:
    group = add_group(account, net_id, DEFAULT, "default security group")
    group["rules"].append(("Inbound", "-1", -1, -1, group["id"]))


def chosen_groups(account: Account, net_id: str | None, ids: list[str]) -> list[str]:
    """For a VM or a load balancer."""
    for name in ids:
        require(account.get(GROUPS, name)["NetId"] == net_id, 4086, f"'{name}' is elsewhere.")
    default = account.find(GROUPS, NetId=net_id, SecurityGroupName=DEFAULT)
    return list(dict.fromkeys(ids)) or [default["id"]]


@call
def create_security_group(
    account: Account, security_group_name: str, description: str, net_id: str | None = None
) -> Json:
    name = security_group_name
    is_valid = re.fullmatch(TEXT, name, re.ASCII) and not name.startswith("sg-")
    require(is_valid, BAD_VALUE, f"'{name}' is no SecurityGroupName.")
    require(re.fullmatch(TEXT, description), BAD_VALUE, f"'{description}' is no Description.")
    if net_id is not None:
        require_state(account.get(NETS, net_id), "available")
    is_new = not account.live(GROUPS, NetId=net_id, SecurityGroupName=name)
    require(is_new, 9008, f"The SecurityGroupName '{name}' already exists.")
    return reply_with(account, GROUPS, add_group(account, net_id, name, description))


@call
def delete_security_group(
    account: Account, security_group_id: str | None = None, security_group_name: str | None = None
) -> None:
    require_one(SecurityGroupId=security_group_id, SecurityGroupName=security_group_name)
    if security_group_id is not None:
        group = account.get(GROUPS, security_group_id)
    else:
        group = account.find(GROUPS, NetId=None, SecurityGroupName=security_group_name)
    name = group["id"]
    require(group["SecurityGroupName"] != DEFAULT, 9051, "A default group cannot be deleted.")
    users = [each for each in account.live(VMS) + account.live(BALANCERS) if name in each["groups"]]
    others = (other for other in account.live(GROUPS) if other is not group)
    users += [other for other in others if any(peer == name for *_, peer in other["rules"])]
    require(not users, IN_USE, f"'{name}' is in use by {', '.join(u['id'] for u in users)}.")
    account.remove(GROUPS, group)
