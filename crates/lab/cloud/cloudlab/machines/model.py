"""What should run, and who may reach it, in no cloud's terms."""

from dataclasses import dataclass, field
from ipaddress import IPv4Interface

USUAL_MTU = 1500
EVERYWHERE = "0.0.0.0/0"


@dataclass(frozen=True)
class Rule:
    """Lets traffic in."""

    # A name such as `tcp`, or a number. Absent for all.
    protocol: str | None = None
    ports: tuple[int, int] | None = None
    ranges: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Port:
    # No two ports have the same, even in two networks.
    interface: IPv4Interface
    network: str
    groups: tuple[str, ...]
    rules: tuple[Rule, ...]
    # Where the outside reaches it, if it does.
    public_address: str | None
    # What the outside sees of it, if it has a way out.
    outward_address: str | None
    mtu: int = USUAL_MTU

    @property
    def address(self) -> str:
        return str(self.interface.ip)


@dataclass(frozen=True)
class Machine:
    id: str
    hostname: str
    port: Port
    user_data: bytes
    public_keys: tuple[str, ...]
    # One that is off keeps its disk.
    is_on: bool = True


@dataclass(frozen=True)
class Target:
    machine: str
    address: str
    port: int


@dataclass(frozen=True)
class Check:
    # `TCP`, `TLS`, `HTTP` or `HTTPS`.
    protocol: str
    # Absent for each target's own.
    port: int | None
    path: str
    statuses: str


@dataclass(frozen=True)
class Listener:
    port: int
    pool: str
    targets: tuple[Target, ...]
    # Without one, every target is in use.
    check: Check | None
    # Whether it tries all targets when none is healthy.
    fails_open: bool = True
    idle_seconds: int = 350


@dataclass(frozen=True)
class Balancer:
    id: str
    # It calls its targets from the first.
    ports: tuple[Port, ...]
    listeners: tuple[Listener, ...]
    # Whether a target can reach itself through it.
    allows_hairpin: bool = False


@dataclass
class Layout:
    machines: list[Machine] = field(default_factory=list)
    balancers: list[Balancer] = field(default_factory=list)
    # The addresses of each name in DNS.
    names: dict[str, list[str]] = field(default_factory=dict)

    @property
    def ports(self) -> list[Port]:
        of_balancers = [port for balancer in self.balancers for port in balancer.ports]
        return [machine.port for machine in self.machines] + of_balancers
