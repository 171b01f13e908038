"""The API's errors. Their codes come in classes of a thousand."""

from cloudlab import Json
from cloudlab.outscale import spec

ACCESS_DENIED = 1
NOT_THE_OWNER = 5
INTERNAL = 2000
UNKNOWN_PARAMETER = 3001
BAD_COMBINATION = 3002
BAD_VALUE = 4047
WRONG_STATE = 6003
MISSING_PARAMETER = 7000
IN_USE = 9029

# The makers' table lacks some classes, and some codes of the others.
TYPES = {
    0: "AccessDenied",
    2: "InternalError",
    3: "InvalidParameter",
    4: "InvalidParameterValue",
    5: "InvalidResource",
    6: "InvalidState",
    7: "MissingParameter",
    8: "OperationNotSupported",
    9: "ResourceConflict",
    10: "TooManyResources (QuotaExceded)",
}
STATUSES = {0: 401, 2: 500, 6: 409, 9: 409}


class ApiError(Exception):
    def __init__(self, code: int, details: str, status: int = 0, kind: str = "") -> None:
        super().__init__(f"{code}: {details}")
        self.status = status or STATUSES.get(code // 1000, 400)
        kind = kind or spec.error_type(code) or TYPES.get(code // 1000, "DefaultError")
        self.body: Json = {"Errors": [{"Code": str(code), "Type": kind, "Details": details}]}


class NotInTheLab(Exception):
    """The API has it, and the emulator does not."""


def require(condition: object, code: int, details: str) -> None:
    if not condition:
        raise ApiError(code, details)


def require_one(**parameters: object) -> None:
    given = sum(value is not None for value in parameters.values())
    code = BAD_COMBINATION if given else MISSING_PARAMETER
    require(given == 1, code, f"Exactly one of {', '.join(parameters)} is required.")


def require_between(name: str, value: int, least: int, most: int, code: int = BAD_VALUE) -> None:
    require(least <= value <= most, code, f"{name} must be between {least} and {most}.")
