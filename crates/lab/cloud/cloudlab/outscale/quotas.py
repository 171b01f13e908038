"""The account's limits, and how much of each is used."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cloudlab import Json
from cloudlab.outscale import kinds
from cloudlab.outscale.account import Account, is_own
from cloudlab.outscale.errors import require
from cloudlab.outscale.kinds import Kind
from cloudlab.outscale.vm_types import size_of

GLOBAL = "global"


@dataclass(frozen=True)
class Quota:
    collection: str
    usual_limit: int
    code: int
    kind: Kind
    weigh: Callable[[Json], int] = lambda _: 1
    # The field with the id of the resource that has such a limit of its own.
    scope: str | None = None


def provisioned(volume: Json) -> int:
    return int(volume["Iops"]) if volume["VolumeType"] == "io1" else 0


QUOTAS = {
    "vm_limit": Quota("Compute", 200, 10010, kinds.VMS),
    "core_limit": Quota("Compute", 1000, 10029, kinds.VMS, lambda vm: size_of(vm["VmType"]).cores),
    "memory_limit": Quota(
        "Compute", 4000, 10042, kinds.VMS, lambda vm: size_of(vm["VmType"]).memory
    ),
    "ip_limit": Quota("Compute", 100, 10011, kinds.PUBLIC_IPS),
    "volume_limit": Quota("Storage", 400, 10018, kinds.VOLUMES),
    "volume_size_limit": Quota("Storage", 40000, 10024, kinds.VOLUMES, lambda each: each["Size"]),
    "iops_limit": Quota("Storage", 100000, 10025, kinds.VOLUMES, provisioned),
    "snapshot_limit": Quota("Storage", 100, 10026, kinds.SNAPSHOTS),
    "sg_limit": Quota("Security Groups", 500, 10038, kinds.GROUPS),
    "sg_rule_limit": Quota(
        "Security Groups", 100, 10017, kinds.GROUPS, lambda group: len(group["rules"]), "id"
    ),
    "vpc_limit": Quota("VPC", 5, 10022, kinds.NETS),
    "igw_limit": Quota("VPC", 5, 10023, kinds.GATEWAYS),
    "nat_gateway_limit": Quota("VPC", 5, 10032, kinds.NATS),
    # The makers' table has no code for subnets.
    "subnet_limit": Quota("VPC", 200, 10000, kinds.SUBNETS, scope="NetId"),
    "rtb_limit": Quota("VPC", 200, 10037, kinds.TABLES, scope="NetId"),
    "rtb_rule_limit": Quota("VPC", 50, 10040, kinds.TABLES, lambda each: len(each["Routes"]), "id"),
    "lb_limit": Quota("LBU", 20, 10014, kinds.BALANCERS),
}

# By a quota's name, and then its scope.
Usage = dict[str, dict[str, int]]


def limit_of(account: Account, name: str) -> int:
    """0 for none."""
    return account.limits.get(name, QUOTAS[name].usual_limit)


def usage(account: Account) -> Usage:
    result: Usage = {}
    for name, quota in QUOTAS.items():
        used = result[name] = {} if quota.scope else {GLOBAL: 0}
        for item in filter(is_own, account.live(quota.kind)):
            scope = item[quota.scope] if quota.scope else GLOBAL
            used[scope] = used.get(scope, 0) + quota.weigh(item)
    return result


def enforce(account: Account, before: Usage) -> None:
    """What was above its limit already may stay there."""
    for name, scopes in usage(account).items():
        limit = limit_of(account, name)
        for scope, used in scopes.items():
            is_allowed = not limit or used <= max(limit, before[name].get(scope, 0))
            require(is_allowed, QUOTAS[name].code, f"The quota {name} of {limit} is exceeded.")


def report(account: Account) -> Iterator[Json]:
    for name, scopes in usage(account).items():
        words = name.replace("_", " ").title()
        for scope, used in scopes.items():
            yield {
                "id": f"{scope} {name}",
                "scope": scope,
                "Name": name,
                "QuotaCollection": QUOTAS[name].collection,
                "ShortDescription": words,
                "Description": words,
                "MaxValue": limit_of(account, name),
                "UsedValue": used,
            }
