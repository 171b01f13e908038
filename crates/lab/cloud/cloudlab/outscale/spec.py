"""What the makers publish in their SDK: the schema of every call, and the table of errors."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fastjsonschema
import yaml

from cloudlab import Json

KEPT = ("type", "required", "additionalProperties", "enum", "pattern", "maxLength")


@cache
def resource(name: str) -> Any:
    # Not imported, which takes longer than all the rest.
    package = find_spec("osc_sdk_python")
    if not package or not package.origin:
        raise RuntimeError("osc-sdk-python is not installed")
    text = (Path(package.origin).parent / "resources" / name).read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def has_call(name: str) -> bool:
    return f"/{name}" in resource("outscale.yaml")["paths"]


def error_type(code: int) -> str | None:
    return resource("gateway_errors.yaml").get(code, {}).get("Type") or None


def named(name: str) -> Json:
    return plain(resource("outscale.yaml")["components"]["schemas"][name])


def plain(schema: Json) -> Json:
    """From OpenAPI's dialect to JSON Schema, without references."""
    if "$ref" in schema:
        return named(schema["$ref"].rpartition("/")[2])
    result = {key: schema[key] for key in KEPT if key in schema}
    if schema.get("nullable") and "type" in schema:
        result["type"] = [schema["type"], "null"]
    if schema.get("format") in ("date", "date-time"):
        result["format"] = schema["format"]
    if "properties" in schema:
        result["properties"] = {key: plain(each) for key, each in schema["properties"].items()}
    if "items" in schema:
        result["items"] = plain(schema["items"])
    if "oneOf" in schema:
        result["oneOf"] = list(map(plain, schema["oneOf"]))
    return result


@cache
def validator(name: str) -> Callable[[object], object]:
    compiled: Callable[[object], object] = fastjsonschema.compile(named(name))
    return compiled


def violation(name: str, value: object) -> tuple[str, str] | None:
    """The keyword of that schema which the value breaks, and how."""
    try:
        validator(name)(value)
    except fastjsonschema.JsonSchemaValueException as error:
        return error.rule, error.message
    return None
