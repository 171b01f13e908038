"""A request to one of the services, and the errors that the lab gives in their words."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus

from cloudlab import Json
from cloudlab.openstack.services.api import Wire
from cloudlab.web import Reply, Request

TOKENS = "/v3/auth/tokens"
# A key pair's id is its name, and a tag's is itself.
ID = re.compile(r"(?<=/)(?:[0-9a-f-]{32,36}|(?<=/os-keypairs/)[^/]+|(?<=/tags/)[^/]+)(?=/|$)")
# They are about one connection, or would keep the lab from reading the reply.
UNSENT = ("host", "connection", "content-length", "accept-encoding", "expect")


@dataclass(frozen=True)
class Call:
    method: str
    service: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes

    @staticmethod
    def read(request: Request) -> "Call":
        whole_path, _, query = request.target.partition("?")
        service, _, path = whole_path.removeprefix("/").partition("/")
        headers = {name: value for name, value in request.headers.items() if name not in UNSENT}
        return Call(request.method, service, f"/{path}", query, headers, request.body)

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def action(self) -> str:
        return f"{self.method} {self.service} {ID.sub('{id}', self.path)}"

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "HEAD") and self.path != TOKENS

    def send(self, wire: Wire) -> Reply:
        reply = wire.send(self.method, self.service, self.target, self.headers, self.body)
        for name in ("connection", "transfer-encoding"):
            reply.headers.pop(name, None)
        return reply


def json_of(body: bytes) -> Json:
    """Empty unless it is an object."""
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def error(service: str, status: int, code: str, message: str) -> Reply:
    title = HTTPStatus(status).phrase
    body: Json
    # Keystone's middleware stands before every service.
    if service == "identity" or status == HTTPStatus.UNAUTHORIZED:
        body = {"error": {"code": status, "title": title, "message": message}}
    elif service == "network":
        body = {"NeutronError": {"type": code, "message": message, "detail": ""}}
    elif service == "load-balancer":
        side = "Client" if status < 500 else "Server"
        body = {"faultcode": side, "faultstring": message, "debuginfo": None}
    elif service == "image":
        body = {"code": f"{status} {title}", "title": title, "message": message}
    else:
        body = {code: {"code": status, "message": message}}
    return Reply(status, json.dumps(body).encode(), {"content-type": "application/json"})


def error_code(reply: Reply) -> str:
    """Neutron's type, Nova's or Cinder's name, or else the status's phrase."""
    if reply.status < 400:
        return ""
    match list(json_of(reply.body).items()):
        case [("NeutronError", {"type": str(code)})]:
            return code
        case [(code, {"message": _})] if code != "error":
            return code
    return HTTPStatus(reply.status).phrase
