"""Public IPs, and who holds them."""

from cloudlab import Json
from cloudlab.outscale.account import Account, require_state
from cloudlab.outscale.addresses import new_public_address
from cloudlab.outscale.errors import IN_USE, require, require_one
from cloudlab.outscale.kinds import GATEWAYS, NICS, PUBLIC_IPS, VMS
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with


def detach_from(account: Account, holder: Json) -> None:
    holder["lent_address"] = None
    for ip in account.live(PUBLIC_IPS, holder=holder["id"]):
        ip.update(holder=None, link=None)


def require_free(ip: Json) -> None:
    require(not ip["holder"], IN_USE, f"{ip['PublicIp']} is linked to {ip['holder']}.")


def attach(account: Account, ip: Json, holder: Json) -> None:
    """It takes the place of the holder's former address."""
    require_free(ip)
    detach_from(account, holder)
    ip.update(holder=holder["id"], link=account.new_id("eipassoc"))


def can_be_public(account: Account, net_id: str | None) -> bool:
    return not net_id or bool(account.live(GATEWAYS, NetId=net_id))


def named(account: Account, public_ip: str | None, public_ip_id: str | None) -> Json:
    require_one(PublicIp=public_ip, PublicIpId=public_ip_id)
    if public_ip_id is not None:
        return account.get(PUBLIC_IPS, public_ip_id)
    return account.find(PUBLIC_IPS, PublicIp=public_ip)


@call
def create_public_ip(account: Account) -> Json:
    ip = account.add(PUBLIC_IPS, PublicIp=new_public_address(account), holder=None, link=None)
    return reply_with(account, PUBLIC_IPS, ip)


@call
def delete_public_ip(
    account: Account, public_ip: str | None = None, public_ip_id: str | None = None
) -> None:
    ip = named(account, public_ip, public_ip_id)
    require_free(ip)
    account.remove(PUBLIC_IPS, ip)


@call
def link_public_ip(
    account: Account,
    public_ip: str | None = None,
    public_ip_id: str | None = None,
    vm_id: str | None = None,
    nic_id: str | None = None,
    allow_relink: bool | None = None,
) -> Json:
    ip = named(account, public_ip, public_ip_id)
    require_one(VmId=vm_id, NicId=nic_id)
    vm = account.get(VMS, account.get(NICS, nic_id)["vm"] if nic_id else vm_id or "")
    require_state(vm, "running", "stopped")
    require(can_be_public(account, vm["NetId"]), 9027, "The Net has no internet service.")
    may_move = not vm["NetId"] if allow_relink is None else allow_relink
    if may_move and ip["holder"] in account.items[VMS]:
        ip["holder"] = None
    attach(account, ip, vm)
    return {"LinkPublicIpId": ip["link"]}


@call
def unlink_public_ip(
    account: Account, public_ip: str | None = None, link_public_ip_id: str | None = None
) -> None:
    require_one(PublicIp=public_ip, LinkPublicIpId=link_public_ip_id)
    if public_ip is not None:
        link_public_ip_id = account.find(PUBLIC_IPS, PublicIp=public_ip)["link"]
    linked = account.live(PUBLIC_IPS, link=link_public_ip_id) if link_public_ip_id else []
    require(linked, 5026, "There is no such link.")
    holder = linked[0]["holder"]
    require(holder in account.items[VMS], 9031, f"It stays with {holder} until that is deleted.")
    detach_from(account, account.get(VMS, holder))
