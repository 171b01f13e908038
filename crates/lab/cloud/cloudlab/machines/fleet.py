"""Keeps the containers, their links and the router's rules in step with a cloud's layout."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cloudlab import LAB_ADDRESS, Json
from cloudlab.isolation import run
from cloudlab.machines import dns, firewall, haproxy, network, proxy
from cloudlab.machines.containers import Containers
from cloudlab.machines.model import Balancer, Layout, Machine, Port
from cloudlab.machines.routing import Routing

POLL_SECONDS = 0.25
AT_ONCE = 4

Member = Machine | Balancer


def ports_of(member: Member) -> tuple[Port, ...]:
    return (member.port,) if isinstance(member, Machine) else member.ports


def in_parallel(task: Callable[[str], None], names: list[str]) -> None:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(task, names))


class Fleet:
    def __init__(self, containers: Containers, describe: Callable[[], Layout], api_port: int):
        self.containers, self.describe, self.api_port = containers, describe, api_port
        self.lock = threading.Lock()
        self.layout = Layout()
        self.rules = ""
        self.members: dict[str, Member] = {}
        self.images: set[str] = set()
        self.routing = Routing()
        self.is_closed = False
        network.become_router()
        self.visitors = {name: network.Visitor(name) for name in network.VISITORS}
        dns.serve(self.resolve)
        proxy.serve(api_port)

    def greeting(self) -> Json:
        return {
            "enter": self.visitors["operator"].entering(Path.cwd()),
            "proxy": f"http://{proxy.PROXY_NAME}:{proxy.PROXY_PORT}",
            "label": self.containers.label,
        }

    def follow(self, report: Callable[[str], None], pause: float = POLL_SECONDS) -> None:
        def keep_in_step() -> None:
            try:
                while not self.is_closed:
                    self.catch_up()
                    time.sleep(pause)
            except Exception:
                report(f"the machines: {traceback.format_exc()}")

        threading.Thread(target=keep_in_step, daemon=True).start()

    def catch_up(self) -> None:
        with self.lock:
            if self.is_closed:
                return
            self.layout = layout = self.describe()
            # First, so that nothing starts unguarded.
            if (rules := firewall.ruleset(layout, self.api_port)) != self.rules:
                run("nft", "-f", "-", stdin=rules)
                self.rules = rules
            members: list[Member] = [*layout.balancers, *layout.machines]
            wanted = {member.id: member for member in members}
            gone = [name for name in self.members if name not in wanted]
            for name in gone:
                network.unlink(name)
            in_parallel(lambda name: self.provide(wanted[name]), list(wanted))
            self.routing.follow(layout)
            # While their machines are as the cloud saw them.
            for image in set(layout.images) - self.images:
                self.containers.write_image(image, layout.images[image])
                self.images.add(image)
            in_parallel(self.containers.restart, [m.id for m in layout.machines if self.reboots(m)])
            in_parallel(self.containers.remove, list(map(self.containers.name, gone)))
            in_parallel(self.containers.remove_image, list(self.images - set(layout.images)))
            self.members, self.images = wanted, set(layout.images)

    def reboots(self, machine: Machine) -> bool:
        before = self.members.get(machine.id)
        if not isinstance(before, Machine):
            return False
        return before.is_on and machine.is_on and before.reboots != machine.reboots

    def provide(self, member: Member) -> None:
        before = self.members.get(member.id)
        interfaces = [port.interface for port in ports_of(member)]
        if before and [port.interface for port in ports_of(before)] != interfaces:
            network.unlink(member.id)
        if isinstance(member, Machine):
            if not isinstance(before, Machine):
                self.containers.start_machine(member)
            if member.is_on != (before.is_on if isinstance(before, Machine) else True):
                self.containers.switch(member.id, member.is_on)
            if not member.is_on:
                network.unlink(member.id)
                return
        elif not isinstance(before, Balancer):
            self.containers.start_balancer(member)
        elif before.listeners != member.listeners:
            haproxy.configure(self.containers.folder(member.id), member)
            haproxy.reload(self.containers.folder(member.id))
        # A container that a test restarts has a new namespace.
        if not network.is_linked(member.id) and (process := self.containers.process(member.id)):
            try:
                network.link(member.id, process, interfaces, ports_of(member)[0].mtu)
            except RuntimeError:
                if before is None or self.containers.process(member.id) == process:
                    raise

    def resolve(self, name: str) -> list[str] | None:
        return [LAB_ADDRESS] if name == proxy.PROXY_NAME else self.layout.names.get(name)

    def is_healthy(self, pool: str, machine: str) -> bool:
        return any(
            haproxy.passes_checks(self.containers.folder(balancer.id), listener.port, machine)
            for balancer in self.layout.balancers
            for listener in balancer.listeners
            if listener.pool == pool
        )

    def container(self, machine: str) -> str:
        self.catch_up()
        return self.containers.name(machine)

    def has_image(self, image: str) -> bool:
        return image in self.images

    def image(self, image: str) -> str:
        self.catch_up()
        return self.containers.image_name(image)

    def probe(self, source: str, host: str, port: int) -> bool:
        """`source` is a visitor's name or a machine's id."""
        self.catch_up()
        visitor = self.visitors.get(source)
        process = visitor.holder.pid if visitor else self.containers.process(source)
        return network.probe(process, (self.resolve(host) or [host])[0], port)

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
            in_parallel(self.containers.remove, self.containers.all())
            in_parallel(self.containers.remove_image, list(self.images))
