"""Performs one call, wholly or not at all, and holds both of its ends to their schemas."""

import inspect
import pickle
import uuid
from typing import Any

from cloudlab import Json
from cloudlab.outscale import calls, errors, kinds, quotas, spec
from cloudlab.outscale.account import Account
from cloudlab.outscale.errors import ApiError, NotInTheLab, require
from cloudlab.outscale.listing import Query
from cloudlab.outscale.registry import HANDLERS, snake_case
from cloudlab.outscale.views import reply_with, show

__all__ = ["calls", "finished", "is_write", "perform"]

VIOLATIONS = {
    "additionalProperties": errors.UNKNOWN_PARAMETER,
    "required": errors.MISSING_PARAMETER,
    "type": 4108,
}
WITH_TOKENS = {
    "CreateVms": kinds.VMS,
    "CreateNatService": kinds.NATS,
    "CreateVolume": kinds.VOLUMES,
    "CreateSnapshot": kinds.SNAPSHOTS,
}
OF_QUERY = ("filters", "next_page_token", "results_per_page")


def is_write(name: str) -> bool:
    return not name.startswith("Read")


def published(value: Any) -> Any:
    if isinstance(value, dict):
        shown = (key for key, each in value.items() if key[0].isupper() and each is not None)
        return {key: published(value[key]) for key in shown}
    return list(map(published, value)) if isinstance(value, list) else value


def finished(schema: str, body: Json) -> Json:
    reply: Json = published(body) | {"ResponseContext": {"RequestId": str(uuid.uuid4())}}
    if broken := spec.violation(schema, reply):
        raise RuntimeError(f"the lab's reply is no {schema}: {broken[1]}")
    return reply


def handle(account: Account, name: str, parameters: Json, page_size: int | None) -> Json:
    if name not in HANDLERS:
        raise NotInTheLab(f"the call {name}")
    known = inspect.signature(HANDLERS[name]).parameters
    arguments = {snake_case(key): value for key, value in parameters.items() if key != "DryRun"}
    if "query" in known:
        asked = {key: arguments.pop(key) for key in OF_QUERY if key in arguments}
        arguments["query"] = Query(**asked, page_size=page_size)
    # One that passes the rest on fails just as loudly, further in.
    is_open = any(each.kind is each.VAR_KEYWORD for each in known.values())
    if not is_open and (unknown := set(arguments) - set(known)):
        raise NotInTheLab(f"the parameters {sorted(unknown)} of {name}")
    return HANDLERS[name](account, **arguments) or {}


def repetition(account: Account, name: str, parameters: Json) -> Json | None:
    """What an earlier call with the same client token made, in whatever state it is now."""
    token = parameters.get("ClientToken", "")
    if (name, token) not in account.tokens:
        return None
    is_same = account.tokens[name, token] == parameters
    require(is_same, 4091, f"The ClientToken '{token}' came with other parameters before.")
    kind = WITH_TOKENS[name]
    made = [item for item in account.items[kind].values() if item.get("ClientToken") == token]
    if kind is kinds.VMS:
        return {"Vms": [show(account, kind, vm) for vm in made]}
    return reply_with(account, kind, made[0]) if made else None


def write(account: Account, name: str, parameters: Json) -> Json:
    if reply := repetition(account, name, parameters):
        return reply
    saved, used = pickle.dumps(account.items), quotas.usage(account)
    try:
        reply = handle(account, name, parameters, None)
        quotas.enforce(account, used)
    except Exception:
        account.items = pickle.loads(saved)
        raise
    if token := parameters.get("ClientToken"):
        account.tokens[name, token] = parameters
    return reply


def perform(account: Account, name: str, parameters: Any, page_size: int | None = None) -> Json:
    if not spec.has_call(name):
        raise ApiError(5011, f"The call '{name}' doesn't exist.", status=404)
    if broken := spec.violation(f"{name}Request", parameters):
        raise ApiError(VIOLATIONS.get(broken[0], errors.BAD_VALUE), broken[1])
    account.settle()
    if parameters.get("DryRun"):
        body = {}
    elif is_write(name):
        body = write(account, name, parameters)
    else:
        body = handle(account, name, parameters, page_size)
    return finished(f"{name}Response", body)
