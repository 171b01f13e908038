"""The network driver of Octavia's worker. It plugs nothing, but a balancer has its real ports."""

from functools import cached_property
from typing import Any

from octavia.network.drivers.neutron.allowed_address_pairs import AllowedAddressPairsDriver
from octavia.network.drivers.noop_driver.driver import NoopNetworkDriver


class Driver(NoopNetworkDriver):
    @cached_property
    def real(self) -> Any:
        return AllowedAddressPairsDriver()

    def plug_aap_port(self, load_balancer: Any, vip: Any, amphora: Any, subnet: Any) -> Any:
        """Makes the port from which an amphora calls its members, in the service project."""
        wanted = {
            "name": f"octavia-lb-vrrp-{amphora.id}",
            "network_id": vip.network_id,
            "fixed_ips": [{"subnet_id": vip.subnet_id}],
            "device_owner": "Octavia",
            "device_id": f"amphora-of-{load_balancer.id}",
            "security_groups": [],
        }
        port = self.real.neutron_client.create_port({"port": wanted})["port"]
        plugged = super().plug_aap_port(load_balancer, vip, amphora, subnet)
        plugged.vrrp_port_id, plugged.vrrp_ip = port["id"], port["fixed_ips"][0]["ip_address"]
        return plugged

    def deallocate_vip(self, vip: Any) -> None:
        self.real.deallocate_vip(vip)
