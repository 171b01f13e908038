"""A balancer's HAProxy, through the files and sockets in a folder that it shares with the lab."""

import csv
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from cloudlab.machines.model import Balancer, Check, Listener

MOUNT = "/run/balancer"
COMMAND = ["-W", "-db", "-S", f"{MOUNT}/master", "-f", f"{MOUNT}/haproxy.cfg"]
PATIENCE_SECONDS = 30

HEAD = f"""\
global
    maxconn 400
    nbthread 1
    stats socket {MOUNT}/stats
defaults
    mode tcp
    timeout connect 2s
    timeout client 5s
    timeout check 5s
    option redispatch 1
frontend idle
    bind 127.0.0.1:1"""


def checked(servers: list[str], check: Check) -> Iterator[str]:
    options = "check inter 1s rise 2 fall 2"
    options += f" port {check.port}" if check.port else ""
    options += " check-ssl verify none" if check.protocol in ("HTTPS", "TLS") else ""
    if check.protocol.startswith("HTTP"):
        yield f"    option httpchk GET {check.path}\n    http-check expect status {check.statuses}"
    yield from (f"{server} {options}" for server in servers)


def sections(listener: Listener) -> Iterator[str]:
    port, idle = listener.port, f"{listener.idle_seconds}s"
    servers = [f"    server {t.machine} {t.address}:{t.port}" for t in listener.targets]
    yield f"frontend port{port}\n    bind :{port}\n    timeout client {idle}"
    yield f"    default_backend checked{port}"
    if listener.fails_open:
        yield f"    use_backend unchecked{port} if {{ nbsrv(checked{port}) eq 0 }}"
        yield f"backend unchecked{port}\n    timeout server {idle}"
        yield from servers
    yield f"backend checked{port}\n    timeout server {idle}"
    yield from checked(servers, listener.check) if listener.check else servers


def configure(folder: Path, balancer: Balancer) -> None:
    lines = [line for listener in balancer.listeners for line in sections(listener)]
    (folder / "haproxy.cfg").write_text("\n".join([HEAD, *lines, ""]))


def ask(path: Path, command: str) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(str(path))
        connection.sendall(f"{command}\n".encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as reply:
            return reply.read()


def reload(folder: Path) -> None:
    """Open connections stay. It may still be starting."""
    end = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            reply = ask(folder / "master", "reload")
        except OSError as error:
            reply = str(error)
        if "Success=1" in reply:
            return
        if "Success=0" in reply or time.monotonic() > end:
            raise RuntimeError(f"HAProxy did not reload: {reply}")
        time.sleep(0.1)


def passes_checks(folder: Path, port: int, machine: str) -> bool:
    try:
        rows = csv.DictReader(ask(folder / "stats", "show stat").splitlines())
    except OSError:
        return False
    return any(
        (row["# pxname"], row["svname"]) == (f"checked{port}", machine)
        and row["status"].startswith("UP")
        and row["check_status"].endswith("OK")
        for row in rows
    )
