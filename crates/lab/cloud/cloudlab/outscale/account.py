"""The account's resources, and the states that pass with time.

A resource is kept as the API shows it. Keys in lower case are the emulator's own, and a key whose
value is `None` is absent.
"""

import hashlib
import math
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID
from cloudlab.outscale.errors import WRONG_STATE, ApiError, require
from cloudlab.outscale.kinds import KEYPAIRS, KINDS, Kind

# Resources in these states are listed, and hold nothing.
GONE = ("terminated", "deleted")

Ending = Callable[["Account", Json], None]
ENDINGS: dict[tuple[Kind, str], Ending] = {}


def ends(kind: Kind, *states: str) -> Callable[[Ending], Ending]:
    """Declares passing states, and what happens when their time is up."""

    def register(ending: Ending) -> Ending:
        ENDINGS.update({(kind, state): ending for state in states})
        return ending

    return register


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def tags_of(item: Json) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in item["Tags"]}


def is_own(item: Json) -> bool:
    return bool(item.get("AccountId", ACCOUNT_ID) == ACCOUNT_ID)


def require_state(item: Json, *states: str, code: int = WRONG_STATE) -> Json:
    name = item.get("LoadBalancerName", item["id"])
    require(item["State"] in states, code, f"'{name}' is {item['State']}.")
    return item


class Account:
    def __init__(self) -> None:
        self.items: dict[Kind, dict[str, Json]] = {kind: {} for kind in KINDS}
        # The parameters that came with each call's client tokens.
        self.tokens: dict[tuple[str, str], Json] = {}
        self.limits: dict[str, int] = {}
        self.serial = 0
        self.passing_seconds = 0.0
        # Without machines, every backend is healthy and every image is written at once.
        self.is_healthy: Callable[[str, str], bool] = lambda _balancer, _vm: True
        self.is_written: Callable[[str], bool] = lambda _image: True

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def new_id(self, prefix: str) -> str:
        """Ids are in no order, and the same in every run."""
        digits = hashlib.sha256(str(self.next_serial()).encode()).hexdigest()
        return f"{prefix}-{digits[: 32 if prefix == KEYPAIRS.prefix else 8]}"

    def add(self, kind: Kind, **fields: object) -> Json:
        name = str(fields.pop("id", None) or self.new_id(kind.prefix))
        item: Json = {"id": name, "Tags": [], "since": time.monotonic(), **fields}
        if kind.resource_type:
            item[kind.id_field] = name
        self.items[kind][name] = item
        return item

    def remove(self, kind: Kind, item: Json) -> None:
        del self.items[kind][item["id"]]

    def get(self, kind: Kind, name: str) -> Json:
        require(name.startswith(f"{kind.prefix}-"), 4104, f"'{name}' has the wrong prefix.")
        require(re.fullmatch(r"\w+-([0-9a-f]{8})+", name), 4105, f"'{name}' is malformed.")
        if name not in self.items[kind]:
            raise ApiError(kind.not_found, f"The {kind.id_field} '{name}' doesn't exist.")
        return self.items[kind][name]

    def live(self, kind: Kind, **fields: object) -> list[Json]:
        return [
            item
            for item in self.items[kind].values()
            if item.get("State") not in GONE
            and all(item.get(key) == value for key, value in fields.items())
        ]

    def find(self, kind: Kind, **fields: object) -> Json:
        if not (found := self.live(kind, **fields)):
            wanted = ", ".join(f"{key} '{value}'" for key, value in fields.items() if value)
            raise ApiError(kind.not_found, f"No {kind.name} has the {wanted}.")
        return found[0]

    def enter(self, item: Json, state: str) -> None:
        item.update(State=state, since=time.monotonic())

    def hurry(self) -> None:
        """Whatever is in a passing state leaves it at the next look."""
        for items in self.items.values():
            for item in items.values():
                item["since"] = -math.inf

    def settle(self) -> None:
        due = time.monotonic() - self.passing_seconds
        for (kind, state), ending in ENDINGS.items():
            for item in self.live(kind, State=state):
                if item["since"] <= due:
                    ending(self, item)
