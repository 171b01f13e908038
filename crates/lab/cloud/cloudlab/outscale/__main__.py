"""`python -m cloudlab.outscale`: one account, in a network namespace and a folder of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from cloudlab import Json, control, web
from cloudlab.isolation import own_namespace, raise_loopback
from cloudlab.machines.containers import Containers
from cloudlab.machines.fleet import Fleet
from cloudlab.machines.model import Layout
from cloudlab.outscale import spec
from cloudlab.outscale.census import census
from cloudlab.outscale.front import API_PORT, ENDPOINT, Front
from cloudlab.outscale.layout import layout_of
from cloudlab.outscale.quotas import QUOTAS

# That of the official images.
LOGIN = "outscale"


def api_commands(front: Front) -> control.Commands:
    def take_calls() -> list[Json]:
        calls, front.calls = front.calls, []
        return calls

    def take_defects() -> list[str]:
        defects, front.defects = front.defects, []
        return defects

    def take_census() -> list[str]:
        return census(front.account)

    def set_quota(name: str, limit: int) -> None:
        if name not in QUOTAS:
            raise control.CommandError(f"the quotas are {', '.join(QUOTAS)}")
        front.account.limits[name] = limit

    def has_stalled() -> bool:
        return front.stall.is_complete

    def is_locked_out() -> bool:
        return front.guard.is_locked

    commands: list[Callable[..., Any]] = [take_calls, take_defects, take_census, set_quota]
    commands += [has_stalled, is_locked_out, front.call, front.set_faults, front.reset]
    return control.locked(front.lock, *commands)


def main(cleanup: ExitStack) -> None:
    raise_loopback()
    # Reads the schemas now, so that no call waits for them.
    spec.has_call("ReadVms")
    front = Front()
    web.serve(API_PORT, front.answer)

    def greet() -> Json:
        return {"endpoint": ENDPOINT, "enter": own_namespace()}

    def survey() -> Layout:
        with front.lock:
            return layout_of(front.account)

    def start_machines(**recipe: Any) -> Json:
        fleet = Fleet(Containers(**recipe, environment={}, login=LOGIN), survey, API_PORT)
        cleanup.callback(fleet.close)
        front.account.is_healthy, front.account.is_written = fleet.is_healthy, fleet.has_image
        fleet.follow(lambda defect: front.defects.append(defect))
        commands.update(container=fleet.container, probe=fleet.probe, image=fleet.image)
        # A new account would know nothing of the fleet.
        del commands["reset"]
        return greet() | fleet.greeting()

    commands = api_commands(front)
    commands.update(greet=greet, start_machines=start_machines)
    control.obey(commands)


with ExitStack() as stack:
    main(stack)
