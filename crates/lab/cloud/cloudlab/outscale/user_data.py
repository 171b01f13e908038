"""The section of user data that speaks to the cloud instead of the machine."""

import re
from base64 import b64decode
from dataclasses import dataclass

from cloudlab.outscale.errors import BAD_VALUE, ApiError, require

LIMIT = 500 * 1024
SECTION = re.compile(
    rb"-----BEGIN OUTSCALE SECTION-----(.*?)-----END OUTSCALE SECTION-----\n?", re.DOTALL
)


@dataclass
class UserData:
    settings: dict[str, str]
    # What the machine is given.
    visible: bytes

    @property
    def tags(self) -> dict[str, str]:
        pairs = self.settings.items()
        return {key.removeprefix("tags."): text for key, text in pairs if key.startswith("tags.")}

    @property
    def is_private_only(self) -> bool:
        return self.settings.get("private_only") == "true"


def decoded(name: str, text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError:
        raise ApiError(BAD_VALUE, f"{name} is not in Base64.") from None


def parse(encoded: str) -> UserData:
    require(len(encoded) <= LIMIT, 4106, "UserData is limited to 500 KiB.")
    data = decoded("UserData", encoded)
    section = SECTION.search(data)
    lines = section[1].decode(errors="replace").splitlines() if section else []
    pairs = (line.strip().partition("=") for line in lines)
    settings = {key: value for key, sign, value in pairs if sign}
    is_hidden = settings.get("filter_private_section") == "true"
    return UserData(settings, SECTION.sub(b"", data, count=1) if is_hidden else data)
