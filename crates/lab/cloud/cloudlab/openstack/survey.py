"""Reads a project for the fleet. It asks a service again only if the answer may have changed."""

from collections import Counter
from collections.abc import Callable
from http import HTTPStatus

from cloudlab import Json
from cloudlab.machines.model import Layout
from cloudlab.openstack.layout import Resources, lay_out
from cloudlab.openstack.services.api import ApiError, Client


def is_settled(server: Json) -> bool:
    return server["status"] != "BUILD" and not server["OS-EXT-STS:task_state"]


class Survey:
    def __init__(self, admin: Client, project_id: str, writes: Counter[str]) -> None:
        self.admin, self.writes = admin, writes
        self.own = f"project_id={project_id}"
        self.found = Resources()
        self.layout = Layout()
        # By service, what had happened when its last lasting answer was asked for.
        self.read_after: dict[str, object] = {}
        self.public_keys: dict[str, list[str]] = {}

    def __call__(self) -> Layout:
        found = self.found
        try:
            self.refresh("compute", self.read_servers)
            self.refresh("load-balancer", self.read_balancers)
            # Servers and balancers make ports of their own.
            if owners := [owner["id"] for owner in found.servers + found.balancers]:
                self.refresh("network", self.read_networks, owners)
        except ApiError as error:
            # It was deleted between two calls.
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        else:
            self.layout = lay_out(found)
        return self.layout

    def refresh(self, service: str, read: Callable[[], bool], cause: object = None) -> None:
        """`read` tells whether its answer lasts until the next write."""
        history = (self.writes[service], cause)
        if self.read_after.get(service) != history and read():
            self.read_after[service] = history

    def read_servers(self) -> bool:
        path = f"/v2.1/servers/detail?all_tenants=1&{self.own}"
        servers = self.admin.every("compute", path, "servers")
        self.found.servers = [
            server | {"public_keys": self.keys_of(server)}
            for server in servers
            if server["OS-EXT-STS:vm_state"] in ("active", "stopped")
        ]
        return all(map(is_settled, servers))

    def keys_of(self, server: Json) -> list[str]:
        """A server keeps its key when the pair is deleted."""
        keys = self.public_keys.setdefault(server["id"], [])
        if server["key_name"] and not keys:
            path = f"/v2.1/os-keypairs?user_id={server['user_id']}"
            pairs = [pair["keypair"] for pair in self.admin.every("compute", path, "keypairs")]
            keys += [pair["public_key"] for pair in pairs if pair["name"] == server["key_name"]]
        return keys

    def read_balancers(self) -> bool:
        def every(path: str) -> list[Json]:
            key = path.rpartition("/")[2]
            return self.admin.every("load-balancer", f"/v2/lbaas/{path}?{self.own}", key)

        found, balancers = self.found, every("loadbalancers")
        statuses = {balancer["id"]: balancer["provisioning_status"] for balancer in balancers}
        known = [balancer["id"] for balancer in found.balancers]
        # One that is pending goes on as it was.
        found.balancers = [
            balancer
            for balancer in balancers
            if balancer["id"] in known or balancer["provisioning_status"] == "ACTIVE"
        ]
        if found.balancers:
            found.listeners, found.monitors = every("listeners"), every("healthmonitors")
            pools = filter(None, {listener["default_pool_id"] for listener in found.listeners})
            found.members = {pool: every(f"pools/{pool}/members") for pool in pools}
        return not any(status.startswith("PENDING") for status in statuses.values())

    def read_networks(self) -> bool:
        def every(path: str, query: str) -> list[Json]:
            return self.admin.every("network", f"/v2.0/{path}?{query}", path.replace("-", "_"))

        def any_of(field: str, values: set[str]) -> str:
            return "&".join(f"{field}={value}" for value in values or ["none"])

        found = self.found
        # A borrowed network and its router may be another project's, as an amphora's port is.
        networks = {port["network_id"] for port in every("ports", f"{self.own}&fields=network_id")}
        found.ports = every("ports", any_of("network_id", networks))
        found.networks = every("networks", any_of("id", networks))
        found.subnets = every("subnets", any_of("network_id", networks))
        routers = {port["device_id"] for port in found.ports if "router" in port["device_owner"]}
        found.routers = every("routers", any_of("id", routers))
        found.floating_ips = every("floatingips", self.own)
        groups = {group for port in found.ports for group in port["security_groups"]}
        found.rules = every("security-group-rules", any_of("security_group_id", groups))
        return True
