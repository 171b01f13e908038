"""The router's rules. All traffic between machines passes it, out of their own rules' reach."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network, collapse_addresses

from cloudlab.machines.model import Layout, Port, Rule
from cloudlab.machines.network import VISITORS, link_name


def any_of(addresses: Iterable[str]) -> str:
    return "{ " + ", ".join(sorted(set(addresses))) + " }"


def in_ranges(address: str, rule: Rule) -> bool:
    return any(IPv4Address(address) in IPv4Network(each, strict=False) for each in rule.ranges)


def private_sources(layout: Layout, port: Port, rule: Rule) -> list[str]:
    return [
        peer.address
        for peer in layout.ports
        if peer.network == port.network
        and (in_ranges(peer.address, rule) or set(peer.groups) & set(rule.groups))
    ]


def public_sources(layout: Layout, rule: Rule) -> list[str]:
    """A machine that calls a public address is judged by its outward one, and is in no group."""
    seen_as = {peer.address: peer.outward_address for peer in layout.ports}
    seen_as.update({address: address for address in VISITORS.values()})
    return [source for source, outward in seen_as.items() if outward and in_ranges(outward, rule)]


def traffic(rule: Rule) -> str:
    protocol = f" meta l4proto {rule.protocol}" if rule.protocol else ""
    return protocol + (f" th dport {rule.ports[0]}-{rule.ports[1]}" if rule.ports else "")


def admissions(layout: Layout, is_public: bool) -> Iterator[str]:
    for port in layout.ports:
        for rule in port.rules:
            if is_public:
                sources = public_sources(layout, rule)
            else:
                sources = private_sources(layout, port, rule)
            if sources:
                yield f"ip daddr {port.address} ip saddr {any_of(sources)}{traffic(rule)} accept"


def routed_admissions(layout: Layout) -> Iterator[str]:
    """Where addresses need not be ports', a packet is judged by its links and its real source."""
    networks = {port.network for port in layout.ports if not port.checks_addresses}
    for owner, port in layout.owned_ports:
        if port.network not in networks:
            continue
        peers = (name for name, peer in layout.owned_ports if peer.network == port.network)
        links = f"iifname {any_of(map(link_name, peers))} oifname {link_name(owner)}"
        for rule in port.rules:
            ranges = [*rule.ranges, *private_sources(layout, port, rule)]
            # nft refuses ranges that overlap.
            if sources := list(collapse_addresses(IPv4Network(each, False) for each in ranges)):
                yield f"{links} ip saddr {any_of(map(str, sources))}{traffic(rule)} accept"


def address_checks(layout: Layout) -> Iterator[str]:
    """The reverse path is no check of a machine that a route leads to."""
    targets = {route.machine for port in layout.ports for route in port.routes}
    for machine in layout.machines:
        if machine.id in targets and machine.port.checks_addresses:
            yield f"iifname {link_name(machine.id)} ip saddr != {machine.port.address} drop"
            yield f"oifname {link_name(machine.id)} ip daddr != {machine.port.address} drop"


def hairpins(layout: Layout) -> Iterator[str]:
    for balancer in layout.balancers:
        if balancer.allows_hairpin:
            continue
        front = any_of(port.address for port in balancer.ports)
        for listener in balancer.listeners:
            for target in listener.targets:
                yield f"ip saddr {target.address} ip daddr {front} tcp dport {listener.port} drop"


def chain(name: str, *rules: str) -> str:
    return "\n".join([f"chain {name} {{", *rules, "}"])


def ruleset(layout: Layout, api_port: int) -> str:
    """For `nft -f`, which replaces the old rules in one step."""
    ports = layout.ports
    private = [*hairpins(layout), *admissions(layout, is_public=False), *routed_admissions(layout)]
    chains = [
        chain("public", *admissions(layout, is_public=True)),
        chain("private", *private),
        chain(
            "forward",
            "type filter hook forward priority filter; policy drop;",
            *address_checks(layout),
            "ct state established,related accept",
            "ct status dnat goto public",
            "goto private",
        ),
        chain(
            "input",
            "type filter hook input priority filter;",
            *(
                f"ip saddr {port.address} tcp dport {api_port} drop"
                for port in ports
                if not port.outward_address
            ),
        ),
        chain(
            "inward",
            "type nat hook prerouting priority dstnat;",
            *(f"ip daddr {p.public_address} dnat {p.address}" for p in ports if p.public_address),
        ),
        chain(
            "outward",
            "type nat hook postrouting priority srcnat;",
            *(
                f"ct status dnat ip saddr {port.address} snat {port.outward_address}"
                for port in ports
                if port.outward_address
            ),
        ),
    ]
    return "\n".join(["table ip lab", "delete table ip lab", "table ip lab {", *chains, "}\n"])
