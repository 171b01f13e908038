"""Clouds for tests. Only `aws`, `openstack` and `outscale` know a particular cloud."""

from typing import Any

Json = dict[str, Any]

# Where the operator and the machines find the lab's services. It is reserved for documentation.
LAB_ADDRESS = "192.0.2.1"
# Apart, since machines reach it without their proxy.
METADATA_ADDRESS = "192.0.2.2"
