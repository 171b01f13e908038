"""The listings."""

from itertools import groupby

from cloudlab import Json
from cloudlab.outscale import ACCOUNT_ID, REGION, SUBREGIONS, kinds, quotas, vm_types
from cloudlab.outscale.account import Account
from cloudlab.outscale.filters import select
from cloudlab.outscale.kinds import Kind
from cloudlab.outscale.listing import Query
from cloudlab.outscale.registry import HANDLERS, Handler, call
from cloudlab.outscale.views import show


def shown(account: Account, kind: Kind) -> list[Json]:
    return [show(account, kind, item) for item in account.items[kind].values()]


def reader(kind: Kind) -> Handler:
    return lambda account, query: query.page(f"{kind.name}s", shown(account, kind))


HANDLERS.update({f"Read{k.name}s": reader(k) for k in kinds.KINDS if k is not kinds.BALANCERS})


@call
def read_load_balancers(account: Account, filters: Json | None = None) -> Json:
    """The one listing without pages."""
    balancers = shown(account, kinds.BALANCERS)
    return {"LoadBalancers": select("LoadBalancers", balancers, filters or {})}


@call
def read_vms_state(account: Account, query: Query, all_vms: bool = False) -> Json:
    states = [
        {"id": name, "VmId": name, "VmState": vm["State"], "MaintenanceEvents": []}
        | {"SubregionName": vm["Placement"]["SubregionName"]}
        for name, vm in account.items[kinds.VMS].items()
        if all_vms or vm["State"] == "running"
    ]
    return query.page("VmStates", states)


@call
def read_tags(account: Account, query: Query) -> Json:
    tags = [
        tag | {"id": f"{name} {tag['Key']}", "ResourceId": name, "ResourceType": kind.resource_type}
        for kind in kinds.KINDS
        if kind.resource_type
        for name, item in account.items[kind].items()
        for tag in item["Tags"]
    ]
    return query.page("Tags", tags)


@call
def read_accounts(_account: Account) -> Json:
    return {"Accounts": [{"AccountId": ACCOUNT_ID, "Email": "operator@corp.example"}]}


@call
def read_subregions(_account: Account, query: Query) -> Json:
    shared = {"RegionName": REGION, "State": "available"}
    subregions = [
        shared | {"id": name, "SubregionName": name, "LocationCode": f"PAR{number}"}
        for number, name in enumerate(SUBREGIONS, 1)
    ]
    return query.page("Subregions", subregions)


@call
def read_vm_types(_account: Account, query: Query) -> Json:
    types = [
        {"id": name, "VmTypeName": name, "VcoreCount": cores, "MemorySize": memory}
        for name, (cores, memory) in vm_types.LISTED.items()
    ]
    return query.page("VmTypes", types)


@call
def read_quotas(account: Account, query: Query) -> Json:
    """Pages count quotas, so one scope can be on several."""
    reply = query.page("Quotas", list(quotas.report(account)))
    reply["QuotaTypes"] = [
        {"QuotaType": scope, "Quotas": [quota | {"AccountId": ACCOUNT_ID} for quota in own]}
        for scope, own in groupby(reply.pop("Quotas"), lambda quota: quota["scope"])
    ]
    return reply
