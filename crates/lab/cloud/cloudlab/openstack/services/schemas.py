"""Empty databases with each service's tables, and the services' keys."""

import sys
from concurrent.futures import ThreadPoolExecutor

from cloudlab.isolation import run
from cloudlab.openstack.services.api import PASSWORD, REGION, url_of
from cloudlab.openstack.services.settings import STATE, database, path_of

SOCKET = "--socket=/run/mysql.sock"
DATABASE_OPTIONS = ["--no-defaults", "--user=root", f"--datadir={STATE}/mysql"]
DATABASE_OPTIONS += ["--innodb-log-file-size=16M", "--innodb-file-per-table=0"]

KEY_OWNER = "--keystone-user root --keystone-group root"
URLS = " ".join(
    f"--bootstrap-{kind}-url={url_of('identity')}/v3" for kind in ("public", "internal")
)

# A service's managing module, and what it is told in turn. The slowest come first.
STEPS = {
    "neutron": ("neutron.db.migration.cli", ["upgrade heads"]),
    "nova": (
        "nova.cmd.manage",
        [
            "api_db sync",
            f"cell_v2 map_cell0 --database_connection {database('nova_cell0')}",
            "cell_v2 create_cell --name cell1",
            "db sync",
        ],
    ),
    "keystone": (
        "keystone.cmd.manage",
        [
            "db_sync",
            f"fernet_setup {KEY_OWNER}",
            f"credential_setup {KEY_OWNER}",
            f"bootstrap --bootstrap-password {PASSWORD} --bootstrap-region-id {REGION} {URLS}",
        ],
    ),
    "cinder": ("cinder.cmd.manage", ["db sync"]),
    "octavia": ("octavia.db.migration.cli", ["upgrade head"]),
    "glance": ("glance.cmd.manage", ["db sync"]),
    "placement": ("placement.cmd.manage", ["db sync"]),
}


def manage(service: str, step: str) -> None:
    script = f"import sys; from {STEPS[service][0]} import main; sys.exit(main())"
    run(sys.executable, "-c", script, f"--config-file={path_of(service)}", *step.split())


def make_folders() -> None:
    for name in [*STEPS, "nova/instances"]:
        (STATE / name).mkdir()
    run("mariadb-install-db", *DATABASE_OPTIONS, "--skip-test-db")
    files = ["-keyout", f"{STATE}/octavia/ca.key", "-out", f"{STATE}/octavia/ca.pem"]
    terms = ["-newkey", "rsa:2048", "-nodes", "-days", "3650", "-subj", "/CN=amphorae"]
    run("openssl", "req", "-x509", *terms, *files)


def migrate() -> None:
    statements = [f"CREATE DATABASE {name};" for name in [*STEPS, "nova_api", "nova_cell0"]]
    statements += [f"GRANT ALL ON *.* TO lab@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';"]
    run("mariadb", SOCKET, stdin="\n".join(statements))

    def take_steps(service: str) -> None:
        for step in STEPS[service][1]:
            manage(service, step)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(take_steps, STEPS))
