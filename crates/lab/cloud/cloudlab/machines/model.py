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
class Route:
    range: str
    # Absent if it leads to none. It then still hides a wider route that does.
    machine: str | None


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
    # For what it sends to an address that is no port's.
    routes: tuple[Route, ...] = ()
    # Whether it may send and receive only with its own address.
    checks_addresses: bool = True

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
    # One of the layout's. Absent for the blank system.
    image: str | None = None
    # It restarts whenever this changes.
    reboots: int = 0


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
    # For each image, the machine whose disk it is taken from when it first appears.
    images: dict[str, str] = field(default_factory=dict)

    @property
    def owned_ports(self) -> list[tuple[str, Port]]:
        """Each with the id of its machine or balancer."""
        of_balancers = [(each.id, port) for each in self.balancers for port in each.ports]
        return [(machine.id, machine.port) for machine in self.machines] + of_balancers

    @property
    def ports(self) -> list[Port]:
        return [port for _, port in self.owned_ports]
