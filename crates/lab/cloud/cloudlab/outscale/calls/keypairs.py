"""Key pairs. The lab only imports them, and only in OpenSSH's format."""

import hashlib
import re

from cloudlab import Json
from cloudlab.outscale.account import Account
from cloudlab.outscale.errors import NotInTheLab, require, require_one
from cloudlab.outscale.kinds import KEYPAIRS
from cloudlab.outscale.registry import call
from cloudlab.outscale.user_data import decoded
from cloudlab.outscale.views import reply_with

TYPES = ("ssh-rsa", "ssh-ed25519", *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521)))


@call
def create_keypair(account: Account, keypair_name: str, public_key: str | None = None) -> Json:
    if public_key is None:
        raise NotInTheLab("a key pair that the cloud generates")
    require(re.fullmatch("[ -~]{1,255}", keypair_name), 4035, "The KeypairName is not valid.")
    is_new = not account.live(KEYPAIRS, KeypairName=keypair_name)
    require(is_new, 9011, f"The KeypairName '{keypair_name}' already exists.")
    line = decoded("PublicKey", public_key).decode(errors="replace").strip()
    key_type, encoded, *_ = [*line.split(), "", ""]
    require(key_type in TYPES, 4032, "The PublicKey is of no known type.")
    blob = decoded("The key", encoded)
    require(blob[4:].startswith(key_type.encode()), 4032, f"The PublicKey is not {key_type}.")
    keypair = account.add(KEYPAIRS, KeypairName=keypair_name, KeypairType=key_type, line=line)
    keypair["KeypairFingerprint"] = hashlib.md5(blob, usedforsecurity=False).digest().hex(":")
    return reply_with(account, KEYPAIRS, keypair)


@call
def delete_keypair(
    account: Account, keypair_name: str | None = None, keypair_id: str | None = None
) -> None:
    require_one(KeypairName=keypair_name, KeypairId=keypair_id)
    wanted = {"KeypairName": keypair_name} if keypair_id is None else {"KeypairId": keypair_id}
    account.remove(KEYPAIRS, account.find(KEYPAIRS, **wanted))
