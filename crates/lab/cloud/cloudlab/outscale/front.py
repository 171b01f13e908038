"""The API's port: it authenticates, injects faults, and logs every call."""

import itertools
import json
import threading
import traceback

from cloudlab import LAB_ADDRESS, Json
from cloudlab.control import CommandError
from cloudlab.faults import Faults, Mishap, Refusal
from cloudlab.machines.proxy import PROXY_SOURCE
from cloudlab.outscale import api, fixtures
from cloudlab.outscale.errors import BAD_VALUE, INTERNAL, ApiError
from cloudlab.outscale.signing import Guard
from cloudlab.stall import Stall
from cloudlab.web import Reply, Request

API_PORT = 8400
PATH = "/api/v1"
ENDPOINT = f"http://{LAB_ADDRESS}:{API_PORT}{PATH}"
JSON = "application/json"


def reply_of(status: int, body: Json) -> Reply:
    return Reply(status, json.dumps(body).encode(), {"content-type": JSON})


def parameters_of(request: Request) -> Json:
    if request.method != "POST":
        raise ApiError(2, "Only POST is allowed.", status=405)
    if request.headers.get("content-type", "").partition(";")[0] != JSON:
        raise ApiError(BAD_VALUE, f"The content type must be {JSON}.")
    try:
        parameters = json.loads(request.body)
    except ValueError:
        parameters = None
    if not isinstance(parameters, dict):
        raise ApiError(BAD_VALUE, "The body is not a JSON object.")
    return parameters


class Front:
    def __init__(self) -> None:
        # Around all of the account.
        self.lock = threading.RLock()
        self.defects: list[str] = []
        # The real cloud uses both.
        self.throttled_statuses = itertools.cycle((503, 429))
        self.stall = Stall(None)
        self.reset()

    def reset(self) -> None:
        self.account = fixtures.new_account()
        self.guard = Guard()
        self.calls: list[Json] = []
        self.set_faults({})

    def set_faults(self, settings: Json) -> None:
        self.faults = faults = Faults(settings)
        self.stall.released.set()
        self.stall = Stall(faults.stall_before or faults.stall, has_effect=not faults.stall_before)
        self.account.hurry()
        self.account.passing_seconds = faults.lingering_seconds

    def call(self, name: str, parameters: Json) -> Json:
        """For the test itself."""
        try:
            return api.perform(self.account, name, parameters)
        except ApiError as error:
            raise CommandError(str(error)) from None

    def answer(self, request: Request) -> Reply | None:
        name = request.target.removeprefix(f"{PATH}/")
        entry: Json = {"service": "oapi", "action": name, "caller": "operator"}
        entry |= {"subject": request.body.decode(errors="replace"), "status": None, "code": ""}
        entry["through_proxy"] = request.source == PROXY_SOURCE
        # At once, so that a call that hangs is in the log.
        with self.lock:
            self.calls.append(entry)
        reply = self.stall.admit(api.is_write(name), lambda: self.admit(request, name))
        if reply:
            entry["status"] = reply.status
            if reply.status != 200:
                entry["code"] = json.loads(reply.body)["Errors"][0]["Code"]
        return reply

    def admit(self, request: Request, name: str) -> Reply | None:
        with self.lock:
            try:
                return self.perform(request, name)
            except Exception as defect:
                self.defects.append(f"{name}: {traceback.format_exc()}")
                # Not a server error, which a client would retry in silence.
                error = {"Code": "NotInTheLab", "Type": "NotInTheLab", "Details": repr(defect)}
                return reply_of(400, {"Errors": [error]})

    def perform(self, request: Request, name: str) -> Reply | None:
        verdict = None
        try:
            self.guard.authenticate(request)
            parameters = parameters_of(request)
            fingerprint = json.dumps([name, parameters | {"ClientToken": None}], sort_keys=True)
            verdict = self.faults.judge(name, fingerprint)
            if verdict and verdict is not Mishap.LOSE:
                raise self.error_for(verdict)
            body = api.perform(self.account, name, parameters, self.faults.page_size)
            reply = reply_of(200, body)
        except ApiError as error:
            reply = reply_of(error.status, api.finished("ErrorResponse", error.body))
        return None if verdict is Mishap.LOSE else reply

    def error_for(self, verdict: Mishap | Refusal) -> ApiError:
        if isinstance(verdict, Refusal):
            return ApiError(int(verdict.code), verdict.message, verdict.status)
        if verdict is Mishap.THROTTLE:
            status = next(self.throttled_statuses)
            return ApiError(6, "Too many requests.", status, "RequestLimitExceeded")
        return ApiError(INTERNAL, "An internal error has occurred.")
