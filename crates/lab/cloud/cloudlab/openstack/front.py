"""One project's door to all services: it injects faults, and logs every call."""

import json
import threading
import traceback
from collections import Counter

from cloudlab import LAB_ADDRESS, Json
from cloudlab.faults import Faults, Mishap, Refusal
from cloudlab.machines.proxy import PROXY_SOURCE
from cloudlab.openstack import pages
from cloudlab.openstack.calls import TOKENS, Call, error, error_code, json_of
from cloudlab.openstack.lingering import Lingering
from cloudlab.openstack.services.api import PORTS, Wire, url_of
from cloudlab.stall import Stall
from cloudlab.web import Reply, Request

API_PORT = 5000
API_URL = f"https://{LAB_ADDRESS}:{API_PORT}"


def error_for(verdict: Mishap | Refusal, service: str) -> Reply:
    if isinstance(verdict, Refusal):
        return error(service, verdict.status, verdict.code, verdict.message)
    if verdict is Mishap.THROTTLE:
        reply = error(service, 429, "overLimit", "This request was rate-limited.")
        reply.headers["retry-after"] = "1"
        return reply
    return error(service, 500, "InternalServerError", "An unexpected error has occurred.")


def point_at_front(reply: Reply) -> None:
    """Changes the catalog, links and redirections."""
    for service in PORTS:
        inner, outer = url_of(service), f"{API_URL}/{service}"
        reply.body = reply.body.replace(inner.encode(), outer.encode())
        reply.headers = {name: text.replace(inner, outer) for name, text in reply.headers.items()}


def hide(services: list[str], reply: Reply) -> None:
    body = json_of(reply.body)
    holder = body.get("token", body)
    if "catalog" in holder:
        holder["catalog"] = [entry for entry in holder["catalog"] if entry["type"] not in services]
        reply.body = json.dumps(body).encode()


class Front:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.lock = threading.Lock()
        self.calls: list[Json] = []
        self.defects: list[str] = []
        # How many each service has had.
        self.writes: Counter[str] = Counter()
        self.adopt(Faults({}))

    def adopt(self, faults: Faults) -> None:
        self.faults = faults
        self.token_uses: Counter[str] = Counter()
        self.stall = Stall(faults.stall)
        self.lingering = Lingering(faults.lingering_seconds, self.send)

    def set_faults(self, settings: Json) -> None:
        stall, lingering = self.stall, self.lingering
        with self.lock:
            self.adopt(Faults(settings))
        stall.released.set()
        lingering.finish()

    def take_calls(self) -> list[Json]:
        with self.lock:
            calls, self.calls = self.calls, []
            return calls

    def take_defects(self) -> list[str]:
        defects, self.defects = self.defects, []
        return defects

    def note_write(self, service: str) -> None:
        with self.lock:
            self.writes[service] += 1

    def send(self, call: Call) -> Reply:
        reply = call.send(self.wire)
        if call.is_write:
            self.note_write(call.service)
        return reply

    def answer(self, request: Request) -> Reply | None:
        call = Call.read(request)
        entry: Json = {"service": call.service, "action": call.action, "subject": call.target}
        entry |= {"caller": "operator", "through_proxy": request.source == PROXY_SOURCE}
        entry |= {"status": None, "code": ""}
        # At once, so that a call that hangs is in the log.
        with self.lock:
            self.calls.append(entry)
        try:
            reply = self.stall.admit(call.is_write, lambda: self.admit(call))
        except Exception as defect:
            self.defects.append(f"{call.action}: {traceback.format_exc()}")
            # Not a server error, which a client would retry in silence.
            reply = error(call.service, 400, "NotInTheLab", repr(defect))
        if reply:
            entry.update(status=reply.status, code=error_code(reply))
        return reply

    def has_expired(self, token: str | None) -> bool:
        if token is None or self.faults.expire_tokens_after is None:
            return False
        self.token_uses[token] += 1
        return self.token_uses[token] > self.faults.expire_tokens_after

    def admit(self, call: Call) -> Reply | None:
        faults = self.faults
        if call.service not in PORTS or call.service in faults.hidden_services:
            return Reply(404, b"Not Found", {"content-type": "text/plain"})
        with self.lock:
            if self.has_expired(call.headers.get("x-auth-token")):
                message = "The request you have made requires authentication."
                return error(call.service, 401, "", message)
            verdict = faults.judge(call.action, f"{call.action} {call.target} {call.body!r}")
        if verdict and verdict is not Mishap.LOSE:
            return error_for(verdict, call.service)
        reply = self.lingering.perform(pages.limited(call, faults.page_size))
        if faults.hidden_services and call.path in (TOKENS, "/v3/auth/catalog"):
            hide(faults.hidden_services, reply)
        point_at_front(reply)
        return None if verdict else reply
