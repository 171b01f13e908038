"""What a new account has."""

from base64 import b64encode

from cloudlab.outscale.account import Account
from cloudlab.outscale.calls.groups import add_default_group
from cloudlab.outscale.calls.images import add_image
from cloudlab.outscale.calls.keypairs import create_keypair
from cloudlab.outscale.calls.volumes import ROOT_DEVICE
from cloudlab.outscale.kinds import SNAPSHOTS

PUBLISHER = {"AccountId": "000000000001", "AccountAlias": "Outscale"}
PUBLIC_IMAGES = {"ami-12345678": "Ubuntu-24.04-2026-10-01", "ami-87654321": "Debian-13-2026-11-01"}
IMAGE_SIZE = 10
KEYPAIR = "team"
# Made up: nobody has its private half.
PUBLIC_KEY = b"ssh-ed25519 " + b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32)))


def publish_image(account: Account, image_id: str, name: str) -> None:
    everyone = {"GlobalPermission": True, "AccountIds": []}
    snapshot = account.add(SNAPSHOTS, **PUBLISHER, State="completed", VolumeSize=IMAGE_SIZE)
    snapshot.update(Progress=100, PermissionsToCreateVolume=everyone)
    bsu = {"SnapshotId": snapshot["id"], "VolumeSize": IMAGE_SIZE, "VolumeType": "standard"}
    mapping = {"DeviceName": ROOT_DEVICE, "Bsu": bsu | {"DeleteOnVmDeletion": True}}
    image = add_image(account, name, [mapping], image_id)
    image.update(PUBLISHER, State="available", PermissionsToLaunch=everyone)


def new_account() -> Account:
    account = Account()
    for image_id, name in PUBLIC_IMAGES.items():
        publish_image(account, image_id, name)
    add_default_group(account, None)
    create_keypair(account, KEYPAIR, b64encode(PUBLIC_KEY).decode())
    return account
