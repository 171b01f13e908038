"""`CreateVms`."""

from cloudlab import Json
from cloudlab.outscale import SUBREGIONS
from cloudlab.outscale.account import Account, now, require_state
from cloudlab.outscale.addresses import private_address, private_name
from cloudlab.outscale.calls import volumes
from cloudlab.outscale.calls.groups import chosen_groups
from cloudlab.outscale.calls.images import WRONG_IMAGE_STATE
from cloudlab.outscale.calls.nets import available_subnet, known_subregion
from cloudlab.outscale.calls.tags import set_tags
from cloudlab.outscale.errors import BAD_COMBINATION, NotInTheLab, require
from cloudlab.outscale.kinds import GROUPS, IMAGES, KEYPAIRS, NICS, VMS
from cloudlab.outscale.registry import call
from cloudlab.outscale.user_data import parse
from cloudlab.outscale.views import show
from cloudlab.outscale.vm_types import size_of

ALWAYS = {
    "Architecture": "x86_64",
    "Hypervisor": "xen",
    "RootDeviceName": volumes.ROOT_DEVICE,
    "RootDeviceType": "ebs",
    "StateReason": "",
    "VmInitiatedShutdownBehavior": "stop",
    "IsSourceDestChecked": True,
}


def disks(image: Json, mappings: list[Json]) -> dict[str, Json]:
    """The image's, as the call changes them, by device."""
    result = {each["DeviceName"]: each["Bsu"] for each in image["BlockDeviceMappings"]}
    for mapping in mappings:
        if unknown := set(mapping) - {"DeviceName", "Bsu"}:
            raise NotInTheLab(f"{unknown} in a block device mapping")
        require(len(mapping) == 2, 4011, "A mapping needs DeviceName and Bsu.")
        bsu, inherited = mapping["Bsu"], dict(result.get(mapping["DeviceName"], {}))
        if "VolumeType" in bsu:
            inherited.pop("Iops", None)
        result[mapping["DeviceName"]] = inherited | bsu
    return result


def place(account: Account, subnet_id: str | None, placement: Json) -> Json:
    subnet = available_subnet(account, subnet_id) if subnet_id is not None else {}
    usual = subnet.get("SubregionName", SUBREGIONS[0])
    subregion = known_subregion(placement.get("SubregionName") or usual)
    require(not subnet or subregion == usual, 9071, f"'{subnet_id}' is in {usual}.")
    return {
        "NetId": subnet.get("NetId"),
        "SubnetId": subnet_id,
        "Placement": {"SubregionName": subregion, "Tenancy": placement.get("Tenancy", "default")},
        "subnet": subnet_id,
    }


def add_vm(account: Account, fields: Json, chosen: str | None, devices: dict[str, Json]) -> Json:
    address = private_address(account, fields["subnet"], chosen)
    vm = account.add(VMS, **ALWAYS, **fields, State="pending", CreationDate=now())
    vm.update(PrivateIp=address, PrivateDnsName=private_name(address), address=address)
    # Its machine exists from its first start, until it is deleted.
    vm.update(has_disk=False, reboots=0)
    set_tags(vm, parse(vm["UserData"]).tags)
    subregion = vm["Placement"]["SubregionName"]
    if vm["subnet"]:
        account.add(NICS, SubregionName=subregion, vm=vm["id"], link=account.new_id("eni-attach"))
    for device, bsu in devices.items():
        volume = volumes.add_volume(account, subregion, bsu)
        volumes.attach(account, volume, vm, device, bsu.get("DeleteOnVmDeletion", True))
    return vm


@call
def create_vms(
    account: Account,
    image_id: str,
    vm_type: str = "t2.small",
    performance: str = "high",
    subnet_id: str | None = None,
    placement: Json | None = None,
    private_ips: list[str] | None = None,
    security_group_ids: list[str] | None = None,
    security_groups: list[str] | None = None,
    keypair_name: str | None = None,
    user_data: str = "",
    block_device_mappings: list[Json] | None = None,
    deletion_protection: bool = False,
    boot_on_creation: bool = True,
    min_vms_count: int = 1,
    max_vms_count: int | None = None,
    client_token: str | None = None,
) -> Json:
    count = min_vms_count if max_vms_count is None else max_vms_count
    require(1 <= min_vms_count <= count, 4018, "MinVmsCount and MaxVmsCount are not in order.")
    if count > min_vms_count or len(private_ips or []) > 1:
        raise NotInTheLab("an open number of VMs, or several private IPs")
    can_choose = subnet_id and count == 1
    require(can_choose or not private_ips, BAD_COMBINATION, "PrivateIps is for one VM in a Net.")
    image = require_state(account.get(IMAGES, image_id), "available", code=WRONG_IMAGE_STATE)
    fields = place(account, subnet_id, placement or {})
    net_id, names = fields["NetId"], security_groups or []
    named = [account.find(GROUPS, NetId=net_id, SecurityGroupName=name)["id"] for name in names]
    keys = [] if keypair_name is None else [account.find(KEYPAIRS, KeypairName=keypair_name)]
    fields.update(
        ImageId=image_id,
        VmType=vm_type,
        Performance=size_of(vm_type).performance or performance,
        KeypairName=keypair_name,
        UserData=user_data,
        DeletionProtection=deletion_protection,
        ClientToken=client_token,
        ReservationId=account.new_id("r"),
        groups=chosen_groups(account, net_id, (security_group_ids or []) + named),
        public_keys=[key["line"] for key in keys],
        is_held=not boot_on_creation,
        image_source=image["source"],
    )
    chosen = private_ips[0] if private_ips else None
    devices = disks(image, block_device_mappings or [])
    vms = [add_vm(account, fields | {"LaunchNumber": n}, chosen, devices) for n in range(count)]
    return {"Vms": [show(account, VMS, vm) for vm in vms]}
