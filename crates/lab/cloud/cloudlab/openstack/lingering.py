"""Keeps load balancers pending, as they are while real amphorae boot and reload."""

import json
import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import parse_qsl

from cloudlab import Json
from cloudlab.openstack.calls import Call, error, json_of
from cloudlab.web import Reply

PATH = re.compile(r"/v2(?:\.0)?/lbaas/(\w+)(?:/([\w-]+))?")
PARENTS = {"loadbalancer_id": "loadbalancers", "listener_id": "listeners", "pool_id": "pools"}


def only_value(wrapper: Json) -> Json:
    value = next(iter(wrapper.values()), None)
    return value if isinstance(value, dict) else {}


class Lingering:
    def __init__(self, seconds: float, send: Callable[[Call], Reply]) -> None:
        self.seconds, self.send = seconds, send
        # Around writes, so that only one of two at once finds the balancer free.
        self.lock = threading.Lock()
        # A balancer's status, and when it ends.
        self.pending: dict[str, tuple[str, float]] = {}
        self.deletions: list[threading.Thread] = []
        self.hurry = threading.Event()

    def finish(self) -> None:
        self.hurry.set()
        for deletion in self.deletions:
            deletion.join()

    def status(self, balancer: str) -> str | None:
        status, end = self.pending.get(balancer, ("", 0))
        return status if time.monotonic() < end else None

    def perform(self, call: Call) -> Reply:
        place = PATH.match(call.path)
        if not (self.seconds and call.service == "load-balancer" and place):
            return self.send(call)
        if not call.is_write:
            return self.shown(self.send(call))
        with self.lock:
            return self.write(call, place[1], place[2])

    def shown(self, reply: Reply) -> Reply:
        body = json_of(reply.body)
        for balancer in body.get("loadbalancers", [body.get("loadbalancer", {})]):
            if status := self.status(balancer.get("id", "")):
                balancer["provisioning_status"] = status
                reply.body = json.dumps(body).encode()
        return reply

    def write(self, call: Call, kind: str, item: str | None) -> Reply:
        balancer = self.balancer_of(call, kind, item)
        if balancer and self.status(balancer):
            message = f"Load Balancer {balancer} is immutable and cannot be updated."
            return error(call.service, 409, "", message)
        is_itself = kind == "loadbalancers"
        if balancer and is_itself and call.method == "DELETE" and self.can_delete(call, balancer):
            return self.delete_later(call, balancer)
        reply = self.send(call)
        if reply.status < 300:
            end = time.monotonic() + self.seconds
            if balancer:
                self.pending[balancer] = ("PENDING_UPDATE", end)
            elif is_itself:
                self.pending[only_value(json_of(reply.body))["id"]] = ("PENDING_CREATE", end)
        return reply

    def read(self, call: Call, kind: str, item: str) -> Json:
        """With the caller's token. Empty if there is none such."""
        asking = replace(call, method="GET", path=f"/v2/lbaas/{kind}/{item}", query="", body=b"")
        return only_value(json_of(self.send(asking).body))

    def balancer_of(self, call: Call, kind: str, item: str | None) -> str | None:
        if item is None:
            fields = only_value(json_of(call.body))
            parent = next((key for key in PARENTS if fields.get(key)), None)
            return self.balancer_of(call, PARENTS[parent], fields[parent]) if parent else None
        if kind == "loadbalancers":
            return item
        found = self.read(call, kind, item)
        for above in ("loadbalancers", "pools"):
            if found.get(above):
                return self.balancer_of(call, above, found[above][0]["id"])
        return None

    def can_delete(self, call: Call, balancer: str) -> bool:
        found = self.read(call, "loadbalancers", balancer)
        if found.get("provisioning_status") not in ("ACTIVE", "ERROR"):
            return False
        cascades = dict(parse_qsl(call.query)).get("cascade", "").lower() == "true"
        return cascades or not (found["listeners"] or found["pools"])

    def delete_later(self, call: Call, balancer: str) -> Reply:
        """Its ports stay meanwhile, and keep their subnet from being deleted."""

        def delete() -> None:
            self.hurry.wait(self.seconds)
            self.send(call)
            del self.pending[balancer]

        self.pending[balancer] = ("PENDING_DELETE", math.inf)
        self.deletions.append(threading.Thread(target=delete, daemon=True))
        self.deletions[-1].start()
        return Reply(204)
