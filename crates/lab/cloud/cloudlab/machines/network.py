"""The lab's namespace as a router, with a link of its own to each machine and visitor."""

import hashlib
import socket
import subprocess
import sys
from collections.abc import Sequence
from ipaddress import IPv4Interface
from pathlib import Path

from cloudlab import LAB_ADDRESS
from cloudlab.isolation import run
from cloudlab.machines.model import USUAL_MTU

VISITORS = {"operator": "198.51.100.10", "stranger": "203.0.113.10"}
PROBE_SECONDS = 2

# A strict reverse path is the clouds' check of source addresses. Each link has its own setting, so
# that one can be without.
SETTINGS = {"ip_forward": 1, "conf/all/rp_filter": 0, "conf/all/arp_ignore": 0}
SETTINGS |= {"conf/default/rp_filter": 1, "conf/default/arp_ignore": 0}


def become_router() -> None:
    for name, value in SETTINGS.items():
        Path("/proc/sys/net/ipv4", name).write_text(str(value))


def link_name(owner: str) -> str:
    return "to" + hashlib.sha256(owner.encode()).hexdigest()[:12]


def is_linked(owner: str) -> bool:
    return any(name == link_name(owner) for _, name in socket.if_nameindex())


def unlink(owner: str) -> None:
    # The link goes by itself when its far end does.
    command = ["ip", "link", "delete", link_name(owner)]
    subprocess.run(command, capture_output=True, check=False)


def link(owner: str, process: int, interfaces: Sequence[IPv4Interface], mtu: int) -> None:
    name = link_name(owner)
    near = [f"link add {name} up mtu {mtu} type veth peer name eth0 mtu {mtu} netns {process}"]
    near += [f"route replace {interface.ip} dev {name}" for interface in interfaces]
    far = ["link set lo up", "link set eth0 up", "route replace blackhole 169.254.0.0/16"]
    far += [f"address add {interface} dev eth0 noprefixroute" for interface in interfaces]
    far += [f"route add default via {LAB_ADDRESS} dev eth0 onlink"]
    run("ip", "-batch", "-", stdin="\n".join(near))
    run(*entering(process), "ip", "-batch", "-", stdin="\n".join(far))


def entering(process: int) -> list[str]:
    return ["nsenter", f"--target={process}", "--net", "--"]


def probe(process: int, address: str, port: int) -> bool:
    script = f"import socket; socket.create_connection(({address!r}, {port}), {PROBE_SECONDS})"
    command = [*entering(process), sys.executable, "-I", "-S", "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode and "create_connection" not in ended.stderr:
        raise RuntimeError(ended.stderr)
    return ended.returncode == 0


class Visitor:
    """A namespace outside the cloud. The process that holds it ends with the lab."""

    def __init__(self, name: str) -> None:
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout
        self.holder.stdout.readline()
        link(name, self.holder.pid, [IPv4Interface(VISITORS[name])], USUAL_MTU)

    def entering(self, folder: Path) -> list[str]:
        """The words that become a program in it, with the lab's DNS and the same process id."""
        files = {
            "resolv.conf": f"nameserver {LAB_ADDRESS}\n",
            "nsswitch.conf": "hosts: files dns\n",
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        mounts = "".join(f'mount --bind "$0/{name}" /etc/{name}; ' for name in files)
        shell = ["sh", "-ec", mounts + 'exec "$@"', str(folder)]
        return [*entering(self.holder.pid), "unshare", "--mount", *shell]
