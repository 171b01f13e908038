"""The functions that answer calls.

`create_net` answers `CreateNet`. It takes the account, and then each parameter that it implements,
in snake case. With a parameter `query`, it takes those of a listing.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from cloudlab import Json

Handler = Callable[..., Json | None]
HANDLERS: dict[str, Handler] = {}

Function = TypeVar("Function", bound=Handler)


def call(handler: Function) -> Function:
    HANDLERS[handler.__name__.title().replace("_", "")] = handler
    return handler


def snake_case(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()
