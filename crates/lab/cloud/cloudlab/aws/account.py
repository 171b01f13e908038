"""The account: moto's state, what the lab keeps beside it, and the mends between them."""

from collections import defaultdict
from collections.abc import Callable
from ipaddress import IPv4Network
from itertools import islice
from typing import Any

from cloudlab import Json
from cloudlab.aws import emulator
from cloudlab.aws.kinds import KINDS
from cloudlab.aws.model import Action, AwsError, having, present, values_at
from cloudlab.faults import Faults

Proceed = Callable[[Action], Json]
Mend = Callable[["Account", Action, Proceed], Json]
MENDS: dict[tuple[str, str], list[Mend]] = defaultdict(list)

# Reserved for benchmarks, so never a real server's.
PUBLIC_RANGE = IPv4Network("198.18.0.0/15")
RESERVED_IN_SUBNET = 3
EVERYTHING = 1000


def mend(service: str, *actions: str) -> Callable[[Mend], Mend]:
    """Puts a function in front of moto. Those for `*`, every action, come first."""

    def register(function: Mend) -> Mend:
        for action in actions:
            MENDS[service, action].append(function)
        return function

    return register


class Account:
    def __init__(self, is_healthy: Callable[[str, str], bool]) -> None:
        self.faults = Faults({})
        # moto is slow to describe, so its answers are kept until the next change.
        self.answers: dict[str, dict[str, Json]] = defaultdict(dict)
        self.changes = 0
        self.client_tokens: dict[tuple[str, str, str], tuple[Json, Json]] = {}
        # Auto Scaling groups by region and name, and their activities, newest first.
        self.groups: dict[str, dict[str, Json]] = defaultdict(dict)
        self.activities: dict[str, list[Json]] = defaultdict(list)
        self.user_data: dict[str, bytes] = {}
        # The region and the end of each interface that has outlived its balancer.
        self.lingering: dict[str, tuple[str, float]] = {}
        # What the call in progress has made.
        self.created: list[str] = []
        # Whether a target group's target passes its checks.
        self.is_healthy = is_healthy
        self.public_addresses = map(str, PUBLIC_RANGE.hosts())
        self.private_addresses: set[str] = set()

    def perform(self, action: Action) -> Json:
        mends = MENDS[action.service, "*"] + MENDS[action.service, action.name]

        def step(index: int, action: Action) -> Json:
            if index == len(mends):
                return self.emulate(action)
            return mends[index](self, action, lambda passed: step(index + 1, passed))

        try:
            return step(0, action)
        finally:
            if not action.only_reads:
                self.forget(action.service)

    def call(self, service: str, region: str, name: str, /, **parameters: Any) -> Json:
        return self.perform(Action(service, region, name, present(parameters)))

    def emulate(self, action: Action) -> Json:
        """Goes to moto as it is. The result is shared, and must not be changed."""
        if not action.only_reads:
            self.forget(action.service)
            return emulator.call(action)
        answers, key = self.answers[action.service], repr(action)
        if key not in answers:
            answers[key] = emulator.call(action)
        return answers[key]

    def forget(self, service: str) -> None:
        self.answers[service].clear()
        self.changes += 1

    def edit(self, service: str, region: str) -> Any:
        """Gives moto's own state, to be changed at once."""
        self.forget(service)
        return emulator.backend(service, region)

    def all(self, region: str, plural: str) -> list[Json]:
        """Every EC2 resource of a kind."""
        is_capped = plural in ("Instances", "LaunchTemplates")
        parameters = {"MaxResults": EVERYTHING} if is_capped else {}
        result = self.emulate(Action("ec2", region, f"Describe{plural}", parameters))
        path = "Reservations.Instances" if plural == "Instances" else plural
        return list(values_at(result, path))

    def where(self, region: str, plural: str, path: str, value: Any) -> list[Json]:
        return having(self.all(region, plural), path, value)

    def one(self, region: str, plural: str, resource_id: str) -> Json:
        for item in self.where(region, plural, KINDS[plural].id_field, resource_id):
            return item
        raise KINDS[plural].missing(resource_id)

    def take_private_address(self, subnet: Json) -> str:
        """Never the same one twice, even in two VPCs, as one router serves all machines."""
        hosts = islice(IPv4Network(subnet["CidrBlock"]).hosts(), RESERVED_IN_SUBNET, None)
        for address in map(str, hosts):
            if address not in self.private_addresses:
                self.private_addresses.add(address)
                return address
        message = f"There are not enough free addresses in subnet '{subnet['SubnetId']}'"
        raise AwsError("InsufficientFreeAddressesInSubnet", message)
