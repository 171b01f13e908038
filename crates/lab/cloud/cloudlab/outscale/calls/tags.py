"""Tags, of load balancers and of all the rest."""

from cloudlab import Json
from cloudlab.outscale.account import Account, is_own, tags_of
from cloudlab.outscale.errors import (
    MISSING_PARAMETER,
    NOT_THE_OWNER,
    ApiError,
    require,
    require_between,
)
from cloudlab.outscale.kinds import BALANCERS, KINDS
from cloudlab.outscale.registry import call

LONGEST = 255
MOST = 50


def set_tags(item: Json, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        require_between("The length of a tag's key", len(key), 1, LONGEST, 4069)
        require_between("The length of a tag's value", len(value), 0, LONGEST, 4071)
    item["Tags"] = [{"Key": key, "Value": value} for key, value in (tags_of(item) | tags).items()]
    require(len(item["Tags"]) <= MOST, 10041, f"A resource has at most {MOST} tags.")


def resource(account: Account, name: str) -> Json:
    for kind in KINDS:
        if kind.resource_type and name.startswith(f"{kind.prefix}-"):
            item = account.get(kind, name)
            require(is_own(item), NOT_THE_OWNER, f"'{name}' is another account's.")
            return item
    raise ApiError(4104, f"'{name}' has no known prefix.")


def balancers(account: Account, names: list[str]) -> list[Json]:
    require(names, MISSING_PARAMETER, "LoadBalancerNames is empty.")
    return [account.find(BALANCERS, LoadBalancerName=name) for name in names]


@call
def create_tags(account: Account, resource_ids: list[str], tags: list[Json]) -> None:
    require(resource_ids and tags, MISSING_PARAMETER, "ResourceIds or Tags is empty.")
    for name in resource_ids:
        set_tags(resource(account, name), tags_of({"Tags": tags}))


@call
def delete_tags(account: Account, resource_ids: list[str], tags: list[Json]) -> None:
    require(resource_ids and tags, MISSING_PARAMETER, "ResourceIds or Tags is empty.")
    for name in resource_ids:
        item = resource(account, name)
        item["Tags"] = [tag for tag in item["Tags"] if tag not in tags]


@call
def create_load_balancer_tags(
    account: Account, load_balancer_names: list[str], tags: list[Json]
) -> None:
    for balancer in balancers(account, load_balancer_names):
        set_tags(balancer, tags_of({"Tags": tags}))


@call
def delete_load_balancer_tags(
    account: Account, load_balancer_names: list[str], tags: list[Json]
) -> None:
    for balancer in balancers(account, load_balancer_names):
        balancer["Tags"] = [tag for tag in balancer["Tags"] if {"Key": tag["Key"]} not in tags]


@call
def read_load_balancer_tags(account: Account, load_balancer_names: list[str]) -> Json:
    tags = [
        tag | {"LoadBalancerName": balancer["LoadBalancerName"]}
        for balancer in balancers(account, load_balancer_names)
        for tag in balancer["Tags"]
    ]
    return {"Tags": tags}
