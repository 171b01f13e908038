"""Images of VMs, and snapshots."""

import re

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID
from cloudlab.outscale.account import Account, ends, is_own, now, require_state
from cloudlab.outscale.calls.volumes import ROOT_DEVICE, WRONG_VOLUME_STATE
from cloudlab.outscale.errors import IN_USE, MISSING_PARAMETER, NOT_THE_OWNER, require
from cloudlab.outscale.kinds import IMAGES, SNAPSHOTS, VMS, VOLUMES, Kind
from cloudlab.outscale.registry import call
from cloudlab.outscale.views import reply_with

WRONG_IMAGE_STATE = 6001
NOBODY_ELSE = {"GlobalPermission": False, "AccountIds": []}


def own(account: Account, kind: Kind, name: str) -> Json:
    item = account.get(kind, name)
    require(is_own(item), NOT_THE_OWNER, f"'{name}' is another account's.")
    return item


def add_snapshot(account: Account, volume: Json, description: str) -> Json:
    return account.add(
        SNAPSHOTS,
        AccountId=ACCOUNT_ID,
        VolumeId=volume["id"],
        VolumeSize=volume["Size"],
        Description=description,
        State="pending",
        Progress=0,
        CreationDate=now(),
        PermissionsToCreateVolume=NOBODY_ELSE,
    )


def add_image(account: Account, name: str, mappings: list[Json], image_id: str = "") -> Json:
    return account.add(
        IMAGES,
        id=image_id,
        ImageName=name,
        ImageType="machine",
        AccountId=ACCOUNT_ID,
        Architecture="x86_64",
        BlockDeviceMappings=mappings,
        RootDeviceName=ROOT_DEVICE,
        RootDeviceType="bsu",
        State="pending",
        CreationDate=now(),
        PermissionsToLaunch=NOBODY_ELSE,
        # The VM whose disk it holds.
        source=None,
    )


def mapping_for(account: Account, volume: Json) -> Json:
    """Nothing in the snapshot names its image, so one that is left behind is hard to find."""
    bsu = {"SnapshotId": add_snapshot(account, volume, "")["id"], "VolumeSize": volume["Size"]}
    bsu |= {"VolumeType": volume["VolumeType"], "DeleteOnVmDeletion": True}
    if volume["VolumeType"] == "io1":
        bsu["Iops"] = volume["Iops"]
    return {"DeviceName": volume["device"], "Bsu": bsu}


@call
def create_image(
    account: Account,
    vm_id: str = "",
    image_name: str = "",
    description: str = "",
    no_reboot: bool = False,
) -> Json:
    require(vm_id and image_name, MISSING_PARAMETER, "VmId and ImageName are required.")
    require(re.fullmatch(r"[\w ()/.-]{3,128}", image_name, re.ASCII), 4026, "Bad ImageName.")
    is_new = not account.live(IMAGES, AccountId=ACCOUNT_ID, ImageName=image_name)
    require(is_new, 9015, f"The ImageName '{image_name}' already exists.")
    vm = require_state(account.get(VMS, vm_id), "running", "stopped")
    require(vm["has_disk"], 9039, f"'{vm_id}' has never started.")
    if vm["State"] == "running" and not no_reboot:
        vm["reboots"] += 1
    mappings = [mapping_for(account, volume) for volume in account.live(VOLUMES, vm=vm_id)]
    image = add_image(account, image_name, mappings)
    image.update(Description=description, source=vm_id)
    return reply_with(account, IMAGES, image)


@ends(SNAPSHOTS, "pending")
def finish_snapshot(account: Account, snapshot: Json) -> None:
    snapshot["Progress"] = 100
    account.enter(snapshot, "completed")


@ends(IMAGES, "pending")
def finish_image(account: Account, image: Json) -> None:
    if account.is_written(image["id"]):
        account.enter(image, "available")


@call
def delete_image(account: Account, image_id: str) -> None:
    image = require_state(own(account, IMAGES, image_id), "available", code=WRONG_IMAGE_STATE)
    account.remove(IMAGES, image)


@call
def create_snapshot(
    account: Account, volume_id: str = "", description: str = "", client_token: str | None = None
) -> Json:
    require(volume_id, MISSING_PARAMETER, "VolumeId is required.")
    volume = account.get(VOLUMES, volume_id)
    require_state(volume, "available", "in-use", code=WRONG_VOLUME_STATE)
    snapshot = add_snapshot(account, volume, description)
    snapshot["ClientToken"] = client_token
    return reply_with(account, SNAPSHOTS, snapshot)


@call
def delete_snapshot(account: Account, snapshot_id: str) -> None:
    snapshot = require_state(own(account, SNAPSHOTS, snapshot_id), "completed")
    for image in account.live(IMAGES):
        used = [mapping["Bsu"]["SnapshotId"] for mapping in image["BlockDeviceMappings"]]
        require(snapshot_id not in used, IN_USE, f"'{snapshot_id}' is in use by {image['id']}.")
    account.enter(snapshot, "deleting")


@ends(SNAPSHOTS, "deleting")
def forget_snapshot(account: Account, snapshot: Json) -> None:
    account.remove(SNAPSHOTS, snapshot)
