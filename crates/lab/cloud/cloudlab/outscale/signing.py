"""Checks signatures, and locks the account after failures."""

import hashlib
import hmac
import re
import time
from datetime import UTC, datetime

from cloudlab.outscale import REGION
from cloudlab.outscale.errors import ACCESS_DENIED, ApiError
from cloudlab.web import Request

ACCESS_KEY = "LABOPERATOR000000000"
SECRET_KEY = "MADEUP0000000000000000000000000000000000"

AUTHORIZATION = re.compile(
    r"(AWS4|OSC4)-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
)
# The service, and the header with the date. The makers' Python SDK speaks the second dialect.
DIALECTS = {"AWS4": ("oapi", "x-amz-date"), "OSC4": ("api", "x-osc-date")}
SKEW_SECONDS = 900
ATTEMPTS = 4
LONGEST_LOCK_MINUTES = 10


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_recent(stamp: str) -> bool:
    try:
        moment = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    except ValueError:
        return False
    return abs(moment.timestamp() - time.time()) <= SKEW_SECONDS


def canonical(request: Request, names: list[str], dialect: str) -> str:
    headers = {name: " ".join(request.headers[name].split()) for name in names}
    if dialect == "OSC4":
        # That SDK leaves the port out, which the real endpoint does not have.
        headers["host"] = headers["host"].partition(":")[0]
    path, _, query = request.target.partition("?")
    lines = "".join(f"{name}:{value}\n" for name, value in sorted(headers.items()))
    return "\n".join([request.method, path, query, lines, ";".join(names), digest(request.body)])


def flaw(request: Request) -> str | None:
    if not (match := AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))):
        return "The request is not signed."
    dialect, access_key, scope, signed, signature = match.groups()
    service, date_header = DIALECTS[dialect]
    stamp, names = request.headers.get(date_header, ""), signed.split(";")
    if access_key != ACCESS_KEY:
        return "The access key is unknown."
    if not is_recent(stamp):
        return "The date is missing, or too far from now."
    if scope != f"{stamp[:8]}/{REGION}/{service}/{dialect.lower()}_request":
        return "The scope has the wrong day, Region or service."
    if not {"host", date_header} <= set(names) <= set(request.headers):
        return "The signed headers must be present, and include the host and the date."
    key = (dialect + SECRET_KEY).encode()
    hashed = digest(canonical(request, names, dialect).encode())
    for part in [*scope.split("/"), f"{dialect}-HMAC-SHA256\n{stamp}\n{scope}\n{hashed}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return None if key.hex() == signature else "The signature does not match."


class Guard:
    def __init__(self) -> None:
        # In a row.
        self.failures = 0
        self.locked_until = 0.0

    @property
    def is_locked(self) -> bool:
        return time.monotonic() < self.locked_until

    def authenticate(self, request: Request) -> None:
        if self.is_locked:
            raise ApiError(ACCESS_DENIED, "Too many authentications have failed.")
        if reason := flaw(request):
            self.failures += 1
            if self.failures % ATTEMPTS == 0:
                minutes = min(self.failures // ATTEMPTS, LONGEST_LOCK_MINUTES)
                self.locked_until = time.monotonic() + 60 * minutes
            raise ApiError(ACCESS_DENIED, reason)
        self.failures = 0
