"""The lab's own network namespace, which has no route out."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cloudlab import LAB_ADDRESS, METADATA_ADDRESS

CLONE_NEWNET = 0x40000000


def run(*command: str, stdin: str = "") -> str:
    ended = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise RuntimeError(f"{' '.join(command)}\n{stdin}\n{ended.stderr}")
    return ended.stdout


def raise_loopback() -> None:
    if os.readlink("/proc/self/ns/net") == os.environ["LAB_OUTER_NAMESPACE"]:
        raise RuntimeError("the lab must have a network namespace of its own")
    addresses = [f"address add {own}/32 dev lo" for own in (LAB_ADDRESS, METADATA_ADDRESS)]
    run("ip", "-batch", "-", stdin="\n".join(["link set lo up", *addresses]))


def own_namespace() -> list[str]:
    """The words that run a program in it."""
    with open("/proc/self/uid_map") as mapping:
        is_rootless = mapping.read().split()[2] == "1"
    user = ["--user", "--preserve-credentials"] if is_rootless else []
    return ["nsenter", f"--target={os.getpid()}", *user, "--net", "--"]


def sockets_of(process: int) -> Callable[[], socket.socket]:
    """Gives a maker of sockets in that process's network namespace, where a thread then lives."""

    def move() -> None:
        with open(f"/proc/{process}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")

    thread = ThreadPoolExecutor(1)
    thread.submit(move).result()
    return lambda: thread.submit(socket.socket).result()
