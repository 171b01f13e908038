"""Volumes. They hold no data."""

import re

from cloudlab import Json
from cloudlab.outscale.account import Account, ends, now, require_state
from cloudlab.outscale.calls.nets import known_subregion
from cloudlab.outscale.errors import IN_USE, MISSING_PARAMETER, require, require_between
from cloudlab.outscale.kinds import SNAPSHOTS, VMS, VOLUMES
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with

ROOT_DEVICE = "/dev/sda1"
DEVICE = f"{ROOT_DEVICE}|/dev/(sd|xvd)[b-z][a-z]?"
LARGEST = 14901
LEAST_IOPS, MOST_IOPS, IOPS_PER_GIB = 100, 13000, 300
WRONG_VOLUME_STATE = 6007


def iops_of(volume_type: str, size: int, iops: int | None) -> int | None:
    require(volume_type in ("standard", "gp2", "io1"), 4073, f"'{volume_type}' is no VolumeType.")
    if volume_type != "io1":
        require(iops is None, 4029, "Iops is for io1 volumes only.")
        return min(max(3 * size, LEAST_IOPS), 10000) if volume_type == "gp2" else None
    require(iops is not None, MISSING_PARAMETER, "An io1 volume needs Iops.")
    require_between("Iops", iops or 0, LEAST_IOPS, min(MOST_IOPS, IOPS_PER_GIB * size), 4029)
    return iops


def add_volume(account: Account, subregion: str, bsu: Json) -> Json:
    snapshot_id, size, least = bsu.get("SnapshotId"), bsu.get("VolumeSize"), 1
    require(snapshot_id or size is not None, MISSING_PARAMETER, "A size or a snapshot is required.")
    if snapshot_id:
        least = require_state(account.get(SNAPSHOTS, snapshot_id), "completed")["VolumeSize"]
    size, volume_type = least if size is None else size, bsu.get("VolumeType", "standard")
    require_between("The volume's size", size, least, LARGEST, 4078)
    return account.add(
        VOLUMES,
        Size=size,
        VolumeType=volume_type,
        Iops=iops_of(volume_type, size, bsu.get("Iops")),
        SnapshotId=snapshot_id,
        SubregionName=known_subregion(subregion),
        State="creating",
        CreationDate=now(),
        LinkedVolumes=[],
    )


def attach(account: Account, volume: Json, vm: Json, device: str, goes_with_vm: bool) -> None:
    require(re.fullmatch(DEVICE, device), 4019, f"'{device}' is no DeviceName.")
    require(not account.live(VOLUMES, vm=vm["id"], device=device), 9004, f"{device} is in use.")
    link = {"VmId": vm["id"], "VolumeId": volume["id"], "DeviceName": device, "date": now()}
    link |= {"State": "attached", "DeleteOnVmDeletion": goes_with_vm}
    volume.update(State="in-use", LinkedVolumes=[link], vm=vm["id"], device=device)


def detach(volume: Json) -> None:
    volume.update(State="available", LinkedVolumes=[], vm=None, device=None)


@call
def create_volume(
    account: Account,
    subregion_name: str,
    size: int | None = None,
    volume_type: str = "standard",
    iops: int | None = None,
    snapshot_id: str | None = None,
    client_token: str | None = None,
) -> Json:
    bsu = {"VolumeSize": size, "VolumeType": volume_type, "Iops": iops, "SnapshotId": snapshot_id}
    volume = add_volume(account, subregion_name, bsu)
    volume["ClientToken"] = client_token
    return reply_with(account, VOLUMES, volume)


@ends(VOLUMES, "creating")
def finish_volume(account: Account, volume: Json) -> None:
    account.enter(volume, "available")


@call
def update_volume(
    account: Account,
    volume_id: str,
    size: int | None = None,
    volume_type: str | None = None,
    iops: int | None = None,
) -> Json:
    volume = account.get(VOLUMES, volume_id)
    require_state(volume, "available", "in-use", code=WRONG_VOLUME_STATE)
    if iops is None and volume_type is None and volume["VolumeType"] == "io1":
        iops = volume["Iops"]
    if size is not None:
        require_between("The volume's size", size, volume["Size"], LARGEST, 4078)
    volume.update(Size=size or volume["Size"], VolumeType=volume_type or volume["VolumeType"])
    volume["Iops"] = iops_of(volume["VolumeType"], volume["Size"], iops)
    return reply_with(account, VOLUMES, volume)


@call
def link_volume(account: Account, volume_id: str, vm_id: str, device_name: str) -> None:
    volume = require_state(account.get(VOLUMES, volume_id), "available", code=WRONG_VOLUME_STATE)
    vm = require_state(account.get(VMS, vm_id), "running", "stopped")
    is_near = vm["Placement"]["SubregionName"] == volume["SubregionName"]
    require(is_near, 9071, "The volume and the VM are in different Subregions.")
    attach(account, volume, vm, device_name, goes_with_vm=False)


@call
def unlink_volume(account: Account, volume_id: str, force_unlink: bool = False) -> None:
    volume = account.get(VOLUMES, volume_id)
    require(volume.get("vm"), 9063, f"'{volume_id}' is not linked.")
    if volume["device"] == ROOT_DEVICE:
        require_state(account.get(VMS, volume["vm"]), "stopped")
    detach(volume)


@call
def delete_volume(account: Account, volume_id: str) -> None:
    volume = account.get(VOLUMES, volume_id)
    require(not volume.get("vm"), IN_USE, f"'{volume_id}' is linked to {volume.get('vm')}.")
    account.enter(require_state(volume, "available", code=WRONG_VOLUME_STATE), "deleting")


@ends(VOLUMES, "deleting")
def forget_volume(account: Account, volume: Json) -> None:
    account.remove(VOLUMES, volume)
