"""Where the services listen in their own network namespace, and a client for them."""

import json
import socket
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from cloudlab import Json
from cloudlab.control import CommandError
from cloudlab.web import Reply

REGION = "RegionOne"
# Of the administrator, the services and the databases. Nothing outside the lab can reach them.
PASSWORD = "made-up"
COMPUTE_VERSION = "2.79"
PATIENCE_SECONDS = 200

# By type in the catalog.
PORTS = {"identity": 5000, "image": 9292, "placement": 8778, "compute": 8774}
PORTS |= {"network": 9696, "load-balancer": 9876, "volumev3": 8776}


def url_of(service: str) -> str:
    return f"http://127.0.0.1:{PORTS[service]}"


@dataclass
class Wire:
    new_socket: Callable[[], socket.socket] = socket.socket

    def send(
        self, method: str, service: str, target: str, headers: dict[str, str], body: bytes
    ) -> Reply:
        connection = HTTPConnection("127.0.0.1", PORTS[service])
        with self.new_socket() as line:
            line.settimeout(PATIENCE_SECONDS)
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.connect(("127.0.0.1", PORTS[service]))
            connection.sock = line
            connection.request(method, target, body or None, headers)
            with connection.getresponse() as reply:
                named = {name.lower(): value for name, value in reply.getheaders()}
                return Reply(reply.status, reply.read(), named)


class ApiError(CommandError):
    def __init__(self, reply: Reply) -> None:
        super().__init__(f"{reply.status}: {reply.body.decode(errors='replace')}")
        self.status = reply.status


@dataclass
class Login:
    """A user and its project have the same name."""

    name: str
    password: str


ADMIN = Login("admin", PASSWORD)


class Client:
    def __init__(self, wire: Wire, login: Login) -> None:
        self.wire = wire
        self.headers = {"content-type": "application/json", "accept": "application/json"}
        named = {"name": login.name, "domain": {"id": "default"}}
        user = named | {"password": login.password}
        identity = {"methods": ["password"], "password": {"user": user}}
        request = {"auth": {"identity": identity, "scope": {"project": named}}}
        reply = self.send("POST", "identity", "/v3/auth/tokens?nocatalog", request)
        self.headers["x-auth-token"] = reply.headers["x-subject-token"]
        self.headers["x-openstack-nova-api-version"] = COMPUTE_VERSION

    def send(self, method: str, service: str, path: str, body: Json | None) -> Reply:
        data = b"" if body is None else json.dumps(body).encode()
        # Glance takes an image's contents only as such.
        kind = {"content-type": "application/octet-stream"} if path.endswith("/file") else {}
        reply = self.wire.send(method, service, path, self.headers | kind, data)
        if reply.status >= 400:
            raise ApiError(reply)
        return reply

    def call(self, method: str, service: str, path: str, body: Json | None = None) -> Any:
        return json.loads(self.send(method, service, path, body).body.strip() or "null")

    def create(self, service: str, path: str, kind: str, /, **fields: Any) -> str:
        return str(self.call("POST", service, path, {kind: fields})[kind]["id"])

    def every(self, service: str, path: str, kind: str) -> list[Json]:
        """Of one page, which holds a thousand."""
        items: list[Json] = self.call("GET", service, path)[kind]
        return items
