"""The router's rules. All traffic between machines passes it, out of their own rules' reach."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network

from cloudlab.machines.model import Layout, Port, Rule
from cloudlab.machines.network import VISITORS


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


def admissions(layout: Layout, is_public: bool) -> Iterator[str]:
    for port in layout.ports:
        for rule in port.rules:
            if is_public:
                sources = public_sources(layout, rule)
            else:
                sources = private_sources(layout, port, rule)
            match = f"ip daddr {port.address} ip saddr {any_of(sources)}"
            if rule.protocol:
                match += f" meta l4proto {rule.protocol}"
            if rule.ports:
                match += f" th dport {rule.ports[0]}-{rule.ports[1]}"
            if sources:
                yield f"{match} accept"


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
    chains = [
        chain("public", *admissions(layout, is_public=True)),
        chain("private", *hairpins(layout), *admissions(layout, is_public=False)),
        chain(
            "forward",
            "type filter hook forward priority filter; policy drop;",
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
