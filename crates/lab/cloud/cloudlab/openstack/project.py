"""A test's project and user, and what the test can ask about them."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from cloudlab.isolation import run, sockets_of
from cloudlab.openstack.services import chroot
from cloudlab.openstack.services.api import ADMIN, ApiError, Client, Login, Wire
from cloudlab.openstack.services.kinds import KINDS, Kind, line
from cloudlab.openstack.services.tenants import MEMBER_ROLES, add_tenant


class Project:
    def __init__(self, folder: Path, process: int) -> None:
        self.census_command = chroot.joining(folder, process, "plugins.census")
        self.wire = Wire(sockets_of(process))
        self.admin = Client(self.wire, ADMIN)
        login = Login(f"team-{secrets.token_hex(4)}", secrets.token_hex(12))
        self.tenant = add_tenant(self.admin, login, MEMBER_ROLES)
        self.member = Client(self.wire, login)
        # Neutron now makes the default group, which would else seem to be left by the test.
        self.member.call("GET", "network", "/v2.0/security-groups")

    def take_census(self) -> list[str]:
        asker = vars(self.tenant.login) | {"project": self.tenant.project_id}
        return sorted(run(*self.census_command, stdin=json.dumps(asker)).splitlines())

    def take_inventory(self) -> list[str]:
        def lines(kind: Kind) -> list[str]:
            path = kind.path.format(project=self.tenant.project_id, user=self.tenant.user_id)
            return [line(kind, item) for item in self.member.every(kind.service, path, kind.key)]

        with ThreadPoolExecutor(4) as pool:
            return sorted(text for of_kind in pool.map(lines, KINDS) for text in of_kind)

    def release_public_addresses(self) -> None:
        """They are the one thing that the tests of a cloud could use up."""

        def own(kind: str) -> list[str]:
            path = f"/v2.0/{kind}?project_id={self.tenant.project_id}&fields=id"
            return [
                f"/v2.0/{kind}/{item['id']}" for item in self.admin.every("network", path, kind)
            ]

        # The services end with a test binary that is killed.
        with suppress(ApiError, OSError):
            for path in own("floatingips"):
                self.admin.call("DELETE", "network", path)
            for path in own("routers"):
                self.admin.call("PUT", "network", path, {"router": {"external_gateway_info": {}}})
