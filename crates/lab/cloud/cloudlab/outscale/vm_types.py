"""The sizes of VMs."""

import re
from dataclasses import dataclass

from cloudlab.outscale.errors import ApiError

# Cores and GiB. As on the real cloud, the list has none of the free-form types.
LISTED = {"t2.nano": (1, 1), "t2.small": (1, 2), "t2.medium": (2, 4), "m4.xlarge": (4, 16)}
FREE_FORM = re.compile(r"tinav[3-7]\.c([1-9]\d*)r([1-9]\d*)(?:p([123]))?")
PERFORMANCES = {"1": "highest", "2": "high", "3": "medium"}
MOST_CORES, MOST_MEMORY = 78, 1039


@dataclass(frozen=True)
class Size:
    cores: int
    memory: int
    # If the type settles it.
    performance: str | None


def size_of(name: str) -> Size:
    if name in LISTED:
        return Size(*LISTED[name], "medium")
    match = FREE_FORM.fullmatch(name)
    if not match or int(match[1]) > MOST_CORES or int(match[2]) > MOST_MEMORY:
        raise ApiError(5024, f"The VmType '{name}' doesn't exist.")
    return Size(int(match[1]), int(match[2]), PERFORMANCES.get(match[3]))
