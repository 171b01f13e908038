"""The API's one port: tells callers apart, injects faults, and logs every call."""

import json
import re
import threading
import traceback
from collections.abc import Callable
from xml.sax.saxutils import unescape

from cloudlab import Json
from cloudlab.aws import fixtures, mends, storage, wire
from cloudlab.aws.account import Account
from cloudlab.aws.mends.balancers import remove_lingering
from cloudlab.aws.model import Action, AwsError
from cloudlab.aws.pages import paged
from cloudlab.aws.roles import Session
from cloudlab.aws.scaling import settle_groups
from cloudlab.aws.visibility import Visibility
from cloudlab.faults import Faults, Mishap, Refusal
from cloudlab.machines.proxy import PROXY_SOURCE
from cloudlab.web import Reply, Request

__all__ = ["SET_UP_KEY", "Front", "mends"]

# Calls with this key meet no faults, and are not logged.
SET_UP_KEY = "AKIALABSETUP00000000"
OPERATOR = "operator"

THROTTLED = {
    "ec2": ("RequestLimitExceeded", "Request limit exceeded.", 503),
    "s3": ("SlowDown", "Please reduce your request rate.", 503),
}
USUALLY_THROTTLED = ("Throttling", "Rate exceeded", 400)
FAILED = {"ec2": "InternalError", "s3": "InternalError", "iam": "ServiceFailure"}


def error_for(verdict: Mishap | Refusal, service: str) -> AwsError:
    if isinstance(verdict, Refusal):
        return AwsError(verdict.code, verdict.message, verdict.status)
    if verdict is Mishap.THROTTLE:
        return AwsError(*THROTTLED.get(service, USUALLY_THROTTLED))
    return AwsError(FAILED.get(service, "InternalFailure"), "An internal error has occurred", 500)


def fingerprint(action: Action) -> str:
    parameters = action.changed(ClientToken=None).parameters
    return json.dumps([action.service, action.region, action.name, parameters], default=str)


class Front:
    def __init__(self) -> None:
        # Around all of the account: neither moto nor the mends are made for threads.
        self.lock = threading.RLock()
        self.defects: list[str] = []
        # Without machines, every target is.
        self.is_healthy: Callable[[str, str], bool] = lambda _group, _target: True
        self.account = Account(lambda group, target: self.is_healthy(group, target))
        self.visibility = Visibility(self.account)
        self.sessions: dict[str, Session] = {}
        self.calls: list[Json] = []
        self.furnished: set[str] = set()

    def furnish(self, region: str) -> Account:
        """A region is made at its first use, which keeps the start quick."""
        if region not in self.furnished:
            self.furnished.add(region)
            fixtures.furnish(self.account, region)
        return self.account

    def set_faults(self, settings: Json) -> None:
        self.account.faults = Faults(settings)
        if not self.account.faults.invisible_seconds:
            self.visibility.hidden.clear()
        settle_groups(self.account)
        self.account.created.clear()

    def answer(self, request: Request) -> Reply | None:
        key, region, service = wire.signer(request) or ("", "", "s3")
        with self.lock:
            session = self.sessions.get(key)
            call: Json = {"service": service, "action": "", "code": "", "subject": ""}
            call["caller"] = session.instance_id if session else OPERATOR if key else "anonymous"
            call["through_proxy"] = request.source == PROXY_SOURCE
            try:
                reply = self.admit(request, key, region, call)
            except AwsError as error:
                reply = wire.write_error(service, error)
            except Exception as error:
                self.defects.append(f"{call['service']} {call['action']}: {traceback.format_exc()}")
                # Not a server error, which a client would retry in silence.
                reply = wire.write_error(service, AwsError("NotInTheLab", repr(error)))
            if reply and reply.status >= 400 and (code := re.search(rb"<Code>(.*?)<", reply.body)):
                call["code"] = code[1].decode()
            if key != SET_UP_KEY:
                self.calls.append(call | {"status": reply.status if reply else None})
            return reply

    def admit(self, request: Request, key: str, region: str, call: Json) -> Reply | None:
        if not key:
            raise AwsError("AccessDenied", "The request is not signed", 403)
        if call["service"] == "s3":
            action = storage.read(request, region)
            call["subject"] = f"{action['Bucket']}/{action['Key']}"
        else:
            action = wire.read_query(request, region, call["service"])
        call.update(service=action.service, action=action.name)
        if session := self.sessions.get(key):
            return self.perform_as(session, request, action)
        if key == SET_UP_KEY:
            return self.perform(request, action, is_operator=False)
        verdict = self.account.faults.judge(action.name, fingerprint(action))
        if verdict and verdict is not Mishap.LOSE:
            raise error_for(verdict, action.service)
        try:
            reply = self.perform(request, action, is_operator=True)
        except AwsError as error:
            reply = wire.write_error(action.service, error)
        return None if verdict else reply

    def perform_as(self, session: Session, request: Request, action: Action) -> Reply:
        if request.headers.get("x-amz-security-token") != session.token:
            raise AwsError("InvalidToken", "The provided token is malformed or invalid.", 403)
        named = request.body.decode() if action.name == "DeleteObjects" else ""
        keys = [unescape(key) for key in re.findall("<Key>(.*?)</Key>", named)]
        session.authorise(self.account, action, keys)
        reply = self.perform(request, action, is_operator=False)
        if reply.status == 404 and action.name in ("GetObject", "HeadObject"):
            session.conceal_absence(self.account, action)
        return reply

    def perform(self, request: Request, action: Action, is_operator: bool) -> Reply:
        page_size = self.account.faults.page_size if is_operator else None
        if action.service == "s3":
            return storage.perform(request, action, page_size)
        account = self.furnish(action.region)
        remove_lingering(account)
        perform = self.visibility.perform if is_operator else account.perform
        reply = wire.write_result(action, paged(action, page_size, perform))
        if not action.only_reads:
            settle_groups(account)
        if is_operator:
            self.visibility.hide(account.created)
        account.created.clear()
        return reply
