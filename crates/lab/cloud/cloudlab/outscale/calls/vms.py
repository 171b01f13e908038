"""The life of a VM after its creation."""

from cloudlab import Json
from cloudlab.outscale.account import Account, ends, require_state, tags_of
from cloudlab.outscale.addresses import new_public_address, public_address
from cloudlab.outscale.calls import public_ips, volumes
from cloudlab.outscale.calls.groups import chosen_groups
from cloudlab.outscale.errors import MISSING_PARAMETER, require
from cloudlab.outscale.kinds import BALANCERS, NICS, PUBLIC_IPS, SUBNETS, VMS, VOLUMES
from cloudlab.outscale.registry import call
from cloudlab.outscale.user_data import parse
from cloudlab.outscale.views import reply_with
from cloudlab.outscale.vm_types import size_of

# Its value is the address.
AUTO_ATTACH = "osc.fcu.eip.auto-attach"


def is_lent_an_address(account: Account, vm: Json) -> bool:
    if vm["subnet"]:
        return bool(account.get(SUBNETS, vm["subnet"])["MapPublicIpOnLaunch"])
    return not parse(vm["UserData"]).is_private_only


@ends(VMS, "pending")
def boot(account: Account, vm: Json) -> None:
    if vm.pop("is_held", False):
        account.enter(vm, "stopped")
        return
    if public_ips.can_be_public(account, vm["NetId"]):
        for ip in account.live(PUBLIC_IPS, PublicIp=tags_of(vm).get(AUTO_ATTACH), holder=None):
            public_ips.attach(account, ip, vm)
    if not public_address(account, vm) and is_lent_an_address(account, vm):
        vm["lent_address"] = new_public_address(account)
    # A stop may be over before the fleet has seen it.
    vm.update(has_disk=True, reboots=vm["reboots"] + 1)
    account.enter(vm, "running")


@ends(VMS, "stopping")
def halt(account: Account, vm: Json) -> None:
    if vm.get("lent_address") or public_address(account, vm) != tags_of(vm).get(AUTO_ATTACH):
        public_ips.detach_from(account, vm)
    account.enter(vm, "stopped")


@ends(VMS, "shutting-down")
def terminate(account: Account, vm: Json) -> None:
    public_ips.detach_from(account, vm)
    for nic in account.live(NICS, vm=vm["id"]):
        account.remove(NICS, nic)
    for volume in account.live(VOLUMES, vm=vm["id"]):
        if volume["LinkedVolumes"][0]["DeleteOnVmDeletion"]:
            account.remove(VOLUMES, volume)
        else:
            volumes.detach(volume)
    for balancer in account.live(BALANCERS):
        balancer["BackendVmIds"] = [each for each in balancer["BackendVmIds"] if each != vm["id"]]
    # It keeps its tags and its client token, by which a careless client takes it for alive.
    vm.update(NetId=None, SubnetId=None, PrivateIp=None, PrivateDnsName=None, groups=[])
    account.enter(vm, "terminated")


def named(account: Account, vm_ids: list[str]) -> list[Json]:
    require(vm_ids, MISSING_PARAMETER, "VmIds is empty.")
    return [account.get(VMS, vm_id) for vm_id in vm_ids]


def move(account: Account, vms: list[Json], starts: list[str], passing: str, end: str) -> Json:
    """One that is on its way, or there already, is left alone."""
    changes = []
    for vm in vms:
        before = require_state(vm, *starts, passing, end)["State"]
        if before in starts:
            account.enter(vm, passing)
        changes.append({"VmId": vm["id"], "PreviousState": before, "CurrentState": vm["State"]})
    return {"Vms": changes}


@call
def start_vms(account: Account, vm_ids: list[str]) -> Json:
    return move(account, named(account, vm_ids), ["stopped"], "pending", "running")


@call
def stop_vms(account: Account, vm_ids: list[str], force_stop: bool = False) -> Json:
    return move(account, named(account, vm_ids), ["running"], "stopping", "stopped")


@call
def reboot_vms(account: Account, vm_ids: list[str]) -> None:
    for vm in named(account, vm_ids):
        require_state(vm, "running")["reboots"] += 1


@call
def delete_vms(account: Account, vm_ids: list[str]) -> Json:
    vms = named(account, vm_ids)
    for vm in vms:
        require(not vm["DeletionProtection"], 8018, f"'{vm['id']}' is protected from deletion.")
    starts = ["pending", "running", "stopping", "stopped"]
    return move(account, vms, starts, "shutting-down", "terminated")


@call
def update_vm(
    account: Account,
    vm_id: str,
    is_source_dest_checked: bool | None = None,
    deletion_protection: bool | None = None,
    security_group_ids: list[str] | None = None,
    vm_type: str | None = None,
    performance: str | None = None,
    user_data: str | None = None,
) -> Json:
    vm = require_state(account.get(VMS, vm_id), "running", "stopped")
    cold = {"VmType": vm_type, "Performance": performance, "UserData": user_data}
    hot = {"IsSourceDestChecked": is_source_dest_checked, "DeletionProtection": deletion_protection}
    changes: Json = {key: value for key, value in {**cold, **hot}.items() if value is not None}
    require(changes or security_group_ids, MISSING_PARAMETER, "No attribute is given.")
    require(vm["NetId"] or is_source_dest_checked is None, 9062, f"'{vm_id}' is in no Net.")
    if set(changes) & set(cold):
        require_state(vm, "stopped")
    if security_group_ids:
        vm["groups"] = chosen_groups(account, vm["NetId"], security_group_ids)
    vm.update(changes)
    parse(vm["UserData"])
    vm["Performance"] = size_of(vm["VmType"]).performance or vm["Performance"]
    return reply_with(account, VMS, vm)
