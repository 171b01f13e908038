"""Decides which of the operator's calls go wrong. Each cloud words the errors itself."""

import time
from dataclasses import dataclass
from enum import Enum, auto

from cloudlab import Json


class Mishap(Enum):
    THROTTLE = auto()
    # A server error, without effect.
    FAIL = auto()
    # The effect, without a reply.
    LOSE = auto()


@dataclass
class Refusal:
    action: str
    code: str
    status: int
    message: str
    # Absent for always.
    times: int | None


class TokenBucket:
    def __init__(self, rate: float, burst: float) -> None:
        self.rate, self.burst = rate, burst
        self.tokens, self.filled = burst, time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self.tokens = min(self.burst, self.tokens + (now - self.filled) * self.rate)
        self.filled = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True


class Trigger:
    """Fires for the call with a number, counted from 1, or once for every distinct request."""

    def __init__(self, when: int | str | None) -> None:
        self.when = when
        self.calls = 0
        self.seen: set[str] = set()

    def fires(self, fingerprint: str) -> bool:
        self.calls += 1
        if self.when != "every":
            return self.calls == self.when
        is_new = fingerprint not in self.seen
        self.seen.add(fingerprint)
        return is_new


class Faults:
    def __init__(self, settings: Json) -> None:
        throttle = settings.get("throttle")
        self.bucket = TokenBucket(**throttle) if throttle else None
        self.fail = Trigger(settings.get("fail"))
        self.lose = Trigger(settings.get("lose"))
        self.refusals = [Refusal(**refusal) for refusal in settings.get("refusals", [])]
        self.launch_failure: str | None = settings.get("launch_failure")
        self.invisible_seconds: float = settings.get("invisible_seconds", 0)
        self.lingering_seconds: float = settings.get("lingering_seconds", 0)
        self.page_size: int | None = settings.get("page_size")
        self.stall: int | None = settings.get("stall")
        self.stall_before: int | None = settings.get("stall_before")
        self.hidden_services: list[str] = settings.get("hidden_services", [])
        self.expire_tokens_after: int | None = settings.get("expire_tokens_after")

    def judge(self, action: str, fingerprint: str) -> Mishap | Refusal | None:
        if self.bucket and not self.bucket.take():
            return Mishap.THROTTLE
        if self.fail.fires(fingerprint):
            return Mishap.FAIL
        for refusal in self.refusals:
            if refusal.action in (action, "*") and refusal.times != 0:
                refusal.times = refusal.times and refusal.times - 1
                return refusal
        return Mishap.LOSE if self.lose.fires(fingerprint) else None
