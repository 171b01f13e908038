"""What a test can ask of the lab."""

from functools import cache
from typing import Any

import boto3
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError

from cloudlab import LAB_ADDRESS, Json
from cloudlab.aws import fixtures
from cloudlab.aws.census import census
from cloudlab.aws.front import SET_UP_KEY, Front
from cloudlab.aws.mends.balancers import remove_lingering
from cloudlab.control import CommandError, Commands, locked

API_PORT = 4566
API_URL = f"http://{LAB_ADDRESS}:{API_PORT}"


@cache
def client(service: str, region: str) -> Any:
    return boto3.client(
        service,
        region_name=region,
        endpoint_url=API_URL,
        aws_access_key_id=SET_UP_KEY,
        aws_secret_access_key="made-up",
        config=Config(retries={"total_max_attempts": 1}, s3={"addressing_style": "path"}),
    )


def call(region: str, service: str, operation: str, parameters: Json) -> Json:
    try:
        result: Json = getattr(client(service, region), xform_name(operation))(**parameters)
    except ClientError as error:
        fields = error.response["Error"]
        raise CommandError(f"{fields['Code']}: {fields.get('Message', '')}") from None
    del result["ResponseMetadata"]
    if "Body" in result:
        result["Body"] = result["Body"].read().decode(errors="replace")
    return result


def api_commands(front: Front) -> Commands:
    def take_calls() -> list[Json]:
        calls, front.calls = front.calls, []
        return calls

    def take_defects() -> list[str]:
        defects, front.defects = front.defects, []
        return defects

    def take_census() -> list[str]:
        remove_lingering(front.account)
        return census(front.account)

    def publish_image(region: str, name: str) -> str:
        return fixtures.publish_image(front.furnish(region), region, name)

    def borrowed_vpc(region: str, vpc: str, cidr: str, subnets: list[str]) -> None:
        fixtures.borrowed_vpc(front.furnish(region), region, vpc, cidr, subnets)

    commands = locked(front.lock, take_calls, take_defects, take_census, front.set_faults)
    commands.update(locked(front.lock, publish_image, borrowed_vpc), call=call)
    return commands
