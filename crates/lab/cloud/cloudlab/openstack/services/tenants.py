"""A project with one user."""

from dataclasses import dataclass

from cloudlab.openstack.services.api import Client, Login

MEMBER_ROLES = ["member", "load-balancer_member"]


@dataclass
class Tenant:
    login: Login
    project_id: str
    user_id: str


def add_tenant(admin: Client, login: Login, roles: list[str]) -> Tenant:
    named = {"name": login.name, "domain_id": "default"}
    project = admin.create("identity", "/v3/projects", "project", **named)
    user = admin.create("identity", "/v3/users", "user", password=login.password, **named)
    ids = {role["name"]: role["id"] for role in admin.every("identity", "/v3/roles", "roles")}
    for role in roles:
        admin.call("PUT", "identity", f"/v3/projects/{project}/users/{user}/roles/{ids[role]}")
    return Tenant(login, project, user)
