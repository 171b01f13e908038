"""Routes that lead to machines. Each link has a table of its own, as its subnet would."""

import socket
from pathlib import Path

from cloudlab.isolation import run
from cloudlab.machines.model import Layout
from cloudlab.machines.network import link_name

# After the main table, which has every port's own address and nothing else.
PRIORITY = 40000
FIRST_TABLE = 1000


def live_links() -> dict[str, int]:
    return {name: index for index, name in socket.if_nameindex()}


def hops(layout: Layout, links: dict[str, int]) -> dict[tuple[str, str], str]:
    """Each route as `ip route` words it, by the sender's link and the range."""
    onward = {
        machine.id: f"via {machine.port.address} dev {link_name(machine.id)} onlink"
        for machine in layout.machines
        if link_name(machine.id) in links
    }
    return {
        (link_name(owner), route.range): f"{route.range} {onward[route.machine]}"
        if route.machine in onward
        else f"unreachable {route.range}"
        for owner, port in layout.owned_ports
        if any(route.machine for route in port.routes)
        for route in port.routes
    }


class Routing:
    def __init__(self) -> None:
        self.tables: dict[str, int] = {}
        self.routes: set[tuple[str, str]] = set()
        self.ever_unchecked: set[str] = set()
        self.applied: object = None

    def follow(self, layout: Layout) -> None:
        # A link that is made anew has lost its routes and settings, and has another index.
        links = live_links()
        wanted = hops(layout, links)
        unchecked = {link_name(m.id) for m in layout.machines if not m.port.checks_addresses}
        if self.applied == (links, wanted, unchecked):
            return
        try:
            self.set_routes(wanted)
            self.ever_unchecked |= unchecked
            for name in self.ever_unchecked & set(links):
                setting = Path("/proc/sys/net/ipv4/conf", name, "rp_filter")
                setting.write_text("0" if name in unchecked else "1")
        except (RuntimeError, OSError):
            # A test may stop a container at any moment.
            if live_links() == links:
                raise
        else:
            self.applied = (links, wanted, unchecked)

    def set_routes(self, wanted: dict[tuple[str, str], str]) -> None:
        for name in sorted({name for name, _ in wanted} - set(self.tables)):
            table = FIRST_TABLE + len(self.tables)
            run("ip", "rule", "add", "iif", name, "priority", str(PRIORITY), "table", str(table))
            self.tables[name] = table
        stale = self.routes - set(wanted)
        # The kernel may have dropped a stale route already, so it is put back to be deleted.
        routes = {route: f"unreachable {route[1]}" for route in stale} | wanted
        lines = [f"route replace {hop} table {self.tables[key[0]]}" for key, hop in routes.items()]
        lines += [f"route delete {block} table {self.tables[name]}" for name, block in stale]
        self.routes |= set(wanted)
        if lines:
            run("ip", "-batch", "-", stdin="\n".join(lines))
        self.routes -= stale
