"""moto, called in this process with parameters and results as dictionaries."""

from functools import cache
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from moto.core.request import Request
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.launch_templates import LaunchTemplate

from cloudlab import Json
from cloudlab.aws.model import ACCOUNT_ID, Action, AwsError
from cloudlab.aws.wire import operation_of

RESPONDERS = {
    "ec2": "EC2Response",
    "elb": "ELBResponse",
    "elbv2": "ELBV2Response",
    "iam": "IamResponse",
    "sts": "TokenResponse",
}


def backend(service: str, region: str) -> Any:
    """moto's own state, for what its API cannot set."""
    backends = getattr(import_module(f"moto.{service}.models"), f"{service}_backends")
    return backends[ACCOUNT_ID]["aws" if service in ("iam", "s3") else region]


@cache
def responder(service: str) -> Any:
    if service not in RESPONDERS:
        raise NotImplementedError(f"this call to {service}")
    return getattr(import_module(f"moto.{service}.responses"), RESPONDERS[service])


def call(action: Action) -> Json:
    operation = operation_of(action.service, action.name)
    protocol = "ec2" if action.service == "ec2" else "query"
    serializer = create_serializer(protocol, include_validation=False)
    form = serializer.serialize_to_request(action.parameters, operation)["body"]
    url = f"https://{action.service}.{action.region}.amazonaws.com/"
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    request = Request.from_primitives("POST", url, headers, urlencode(form).encode())
    status, _, body = responder(action.service).dispatch(request, url, request.headers)
    response = {"status_code": status, "headers": {}, "body": body.encode()}
    result: Json = create_parser(protocol).parse(response, operation.output_shape)
    if status >= 300:
        raise AwsError(result["Error"]["Code"], result["Error"].get("Message") or "", status)
    result.pop("ResponseMetadata", None)
    return result


def own_tags(resource: Any) -> list[Json]:
    tags = resource.ec2_backend.tags.get(resource.id, {})
    return [{"key": key, "value": value} for key, value in tags.items()]


# moto's own matches every tag in the region against a pattern, for each resource.
TaggedEC2Resource.get_tags = own_tags
# moto's templates keep the tags that they had when they were made.
LaunchTemplate.tags = property(own_tags, lambda _template, _tags: None)
