"""Neutron's mechanism driver. Without one no port is bound, and Nova boots no server."""

from typing import Any

from neutron_lib.plugins.ml2.api import MechanismDriver


class Driver(MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        """There is no switch to set up."""

    def bind_port(self, context: Any) -> None:
        [segment] = context.segments_to_bind
        context.set_binding(segment["id"], "ovs", {"port_filter": True}, status="ACTIVE")
