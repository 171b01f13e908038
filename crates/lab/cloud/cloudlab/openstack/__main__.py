"""`python -m cloudlab.openstack`: one project, in a network namespace and a folder of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cloudlab import Json, control, tls, web
from cloudlab.isolation import own_namespace, raise_loopback
from cloudlab.machines.containers import Containers
from cloudlab.machines.fleet import Fleet
from cloudlab.openstack.front import API_PORT, API_URL, Front
from cloudlab.openstack.project import Project
from cloudlab.openstack.services.api import Client
from cloudlab.openstack.survey import Survey

# A survey costs the services far more than it costs the lab.
POLL_SECONDS = 1


def direct(client: Client, front: Front) -> Callable[..., Any]:
    def call(method: str, service: str, path: str, body: Json | None) -> Any:
        result = client.call(method, service, path, body)
        if method != "GET":
            front.note_write(service)
        return result

    return call


def main(cleanup: ExitStack) -> None:
    raise_loopback()
    commands: control.Commands = {}

    def start_machines(project: Project, front: Front, **recipe: Any) -> Json:
        survey = Survey(project.admin, project.tenant.project_id, front.writes)
        fleet = Fleet(Containers(**recipe, environment={}), survey, API_PORT)
        cleanup.callback(fleet.close)
        fleet.follow(lambda defect: front.defects.append(defect), POLL_SECONDS)
        commands.update(container=fleet.container, probe=fleet.probe)
        return fleet.greeting()

    def open_project(folder: str, process: int) -> Json:
        project = Project(Path(folder).resolve(), process)
        cleanup.callback(project.release_public_addresses)
        front, ca_file = Front(project.wire), Path.cwd() / "ca.pem"
        web.serve(API_PORT, front.answer, tls=tls.server_context(ca_file))
        commands.update(
            call=direct(project.member, front),
            call_as_admin=direct(project.admin, front),
            take_census=project.take_census,
            take_inventory=project.take_inventory,
            take_calls=front.take_calls,
            take_defects=front.take_defects,
            set_faults=front.set_faults,
            has_stalled=lambda: front.stall.is_complete,
            start_machines=lambda **recipe: start_machines(project, front, **recipe),
        )
        tenant = project.tenant
        return {
            "enter": own_namespace(),
            "auth_url": f"{API_URL}/identity/v3",
            "ca_file": ca_file,
            "id": tenant.project_id,
            "name": tenant.login.name,
            "user_id": tenant.user_id,
            "user_name": tenant.login.name,
            "password": tenant.login.password,
        }

    commands.update(open_project=open_project)
    control.obey(commands)


with ExitStack() as stack:
    main(stack)
