"""Ranges, addresses and their names."""

from ipaddress import IPv4Address, IPv4Network

from cloudlab import Json
from cloudlab.outscale import REGION
from cloudlab.outscale.account import Account
from cloudlab.outscale.errors import BAD_VALUE, IN_USE, ApiError, require
from cloudlab.outscale.kinds import BALANCERS, NATS, PUBLIC_IPS, SUBNETS, VMS

# The private addresses of what is in no Net.
PUBLIC_CLOUD = IPv4Network("10.9.0.0/16")
# Reserved for benchmarks, and in no range that a test allows for its operator.
PUBLIC_POOL = IPv4Network("198.18.0.0/15")
RESERVED_AT_START = 4


def parse_range(text: str) -> IPv4Network:
    require("/" in text, BAD_VALUE, f"'{text}' is not in CIDR notation.")
    try:
        return IPv4Network(text)
    except ValueError as error:
        raise ApiError(BAD_VALUE, f"'{text}' is not an IP range: {error}.") from None


def range_of(account: Account, subnet_id: str | None) -> IPv4Network:
    return IPv4Network(account.get(SUBNETS, subnet_id)["IpRange"]) if subnet_id else PUBLIC_CLOUD


def occupants(account: Account, subnet_id: str | None) -> list[Json]:
    kinds = (VMS, NATS, BALANCERS)
    return [item for kind in kinds for item in account.live(kind, subnet=subnet_id)]


def private_address(account: Account, subnet_id: str | None, chosen: str | None = None) -> str:
    block = range_of(account, subnet_id)
    taken = {item["address"] for item in occupants(account, subnet_id)}
    first, last = block[RESERVED_AT_START], block[-2]
    if chosen is None:
        usable = (str(IPv4Address(number)) for number in range(int(first), int(last) + 1))
        if free := next((address for address in usable if address not in taken), None):
            return free
        raise ApiError(10021, f"'{subnet_id}' has no free IP.")
    try:
        is_usable = first <= IPv4Address(chosen) <= last
    except ValueError:
        is_usable = False
    require(is_usable, 4030, f"'{chosen}' is reserved, or not in {block}.")
    require(chosen not in taken, IN_USE, f"'{chosen}' is in use.")
    return chosen


def new_public_address(account: Account) -> str:
    return str(PUBLIC_POOL[account.next_serial()])


def public_address(account: Account, holder: Json) -> str | None:
    """One of the account's, or else one that the cloud has lent."""
    linked = account.live(PUBLIC_IPS, holder=holder["id"])
    address: str | None = linked[0]["PublicIp"] if linked else holder.get("lent_address")
    return address


def private_name(address: str) -> str:
    return f"ip-{address.replace('.', '-')}.{REGION}.compute.internal"


def public_name(address: str) -> str:
    return f"ows-{address.replace('.', '-')}.{REGION}.compute.outscale.com"
