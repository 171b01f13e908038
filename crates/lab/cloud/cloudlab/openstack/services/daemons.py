"""Starts the services, and waits until they work."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import amqp

from cloudlab.isolation import run
from cloudlab.openstack.services.api import PORTS, Wire
from cloudlab.openstack.services.schemas import DATABASE_OPTIONS, SOCKET
from cloudlab.openstack.services.settings import FOLDER, HYPERVISORS, PLUGINS, path_of

LOGS = Path("/var/log/lab")
PATIENCE_SECONDS = 600
POLL_SECONDS = 0.25

DATABASE = ["mariadbd", *DATABASE_OPTIONS, SOCKET, "--bind-address=127.0.0.1"]
DATABASE += ["--skip-name-resolve", "--max-connections=500", "--character-set-server=utf8"]
DATABASE += ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--debug-no-sync"]

VARIABLES = {
    "OS_KEYSTONE_CONFIG_DIR": str(FOLDER),
    "OS_PLACEMENT_CONFIG_DIR": str(FOLDER),
    "RABBITMQ_NODENAME": "rabbit@localhost",
    "RABBITMQ_MNESIA_BASE": "/run/rabbitmq",
    "RABBITMQ_LOGS": "-",
    # One scheduler, which sleeps when it is idle.
    "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
    # Or NumPy, which Nova imports, starts threads before `siblings` forks.
    "OPENBLAS_NUM_THREADS": "1",
}

ENTRY_POINTS = f"""\
[neutron.ml2.mechanism_drivers]
lab = {PLUGINS}.ports:Driver
[octavia.network.drivers]
lab = {PLUGINS}.amphorae:Driver
"""

# A message to a queue that does not exist yet is lost, so an API that answers is not enough.
QUEUES = ["conductor", "scheduler", "octavia_provisioning_v2", "cinder-scheduler"]
QUEUES += ["cinder-volume.lab@fake", *(f"compute.{host}" for host in HYPERVISORS)]


def answers(service: str) -> bool:
    try:
        return Wire().send("GET", service, "/", {}, b"").status < 500
    except OSError:
        return False


def broker_serves(*queues: str) -> bool:
    try:
        with amqp.Connection("127.0.0.1") as connection:
            declare = connection.channel().queue_declare
            return all(declare(queue, passive=True).consumer_count for queue in queues)
    except (OSError, amqp.exceptions.AMQPError):
        return False


def open_conductor_queue() -> None:
    """Or a hypervisor that starts before the conductor waits ten seconds for a lost message."""
    with amqp.Connection("127.0.0.1") as connection:
        channel = connection.channel()
        channel.exchange_declare("nova", "topic", auto_delete=False)
        channel.queue_declare("conductor", auto_delete=False)
        channel.queue_bind("conductor", "nova", "conductor")


def announce_plugins() -> str:
    """Gives a folder for Python's path."""
    package = Path("/run/plugins/lab-1.egg-info")
    package.mkdir(parents=True)
    (package / "PKG-INFO").write_text("Metadata-Version: 1.1\nName: lab\nVersion: 1\n")
    (package / "entry_points.txt").write_text(ENTRY_POINTS)
    return str(package.parent)


class Daemons:
    def __init__(self) -> None:
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        path = f"{os.environ['PYTHONPATH']}:{announce_plugins()}"
        self.variables = {**os.environ, **VARIABLES, "PYTHONPATH": path}
        LOGS.mkdir(exist_ok=True)

    def start(self, name: str, *command: str) -> None:
        # Another cloud from the same folder may be writing to the old one.
        (LOGS / name).unlink(missing_ok=True)
        with (LOGS / name).open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.variables
            )

    def start_wsgi(self, name: str, service: str, script: str, *options: str) -> None:
        # With more than one thread, Keystone refuses some of its first requests.
        server = ["uwsgi_python3", "--need-app", f"--http-socket=127.0.0.1:{PORTS[service]}"]
        server += ["--buffer-size=65535", "--add-header=Connection: close"]
        self.start(name, *server, f"--wsgi-file=/usr/bin/{script}", *options)

    def start_modules(self, name: str, *modules: tuple[str, str]) -> None:
        """Each comes with the name of its settings."""
        pairs = [f"{module}={path_of(settings)}" for module, settings in modules]
        self.start(name, sys.executable, "-m", f"{PLUGINS}.siblings", *pairs)

    def wait_for(self, what: str, is_ready: Callable[[], bool]) -> None:
        end = time.monotonic() + PATIENCE_SECONDS
        while not is_ready():
            for name, process in self.processes.items():
                if process.poll() is not None:
                    sys.exit(f"{name} has ended:\n{(LOGS / name).read_text()[-4000:]}")
            if time.monotonic() > end:
                sys.exit(f"waited in vain for {what}; see {LOGS} in the chroot")
            time.sleep(POLL_SECONDS)

    def start_database(self) -> None:
        self.start("mariadb", *DATABASE)
        self.wait_for("the database", Path(SOCKET.partition("=")[2]).exists)

    def stop_database(self) -> None:
        run("mariadb-admin", SOCKET, "shutdown")
        self.processes.pop("mariadb").wait()

    def start_foundations(self) -> None:
        self.start("rabbitmq", "/usr/lib/rabbitmq/bin/rabbitmq-server")
        self.start_database()
        self.start_wsgi("keystone", "identity", "keystone-wsgi-public")
        self.start_wsgi("placement", "placement", "placement-api")
        self.start_modules("glance", ("glance.cmd.api", "glance"))
        settings = f"--pyargv=--config-file={path_of('octavia-api')}"
        self.start_wsgi("octavia-api", "load-balancer", "octavia-wsgi", settings)
        for service in ("identity", "placement"):
            self.wait_for(service, partial(answers, service))
        self.wait_for("the broker", broker_serves)

    def start_the_rest(self) -> None:
        open_conductor_queue()
        nova = [(f"nova.cmd.{part}", "nova") for part in ("conductor", "scheduler")]
        nova += [("nova.cmd.api_os_compute", "nova")]
        self.start_modules("nova", *nova, *(("nova.cmd.compute", host) for host in HYPERVISORS))
        self.start_modules("neutron", (f"{PLUGINS}.neutron_server", "neutron"))
        self.start_modules("octavia-worker", (f"{PLUGINS}.octavia_worker", "octavia"))
        cinder = [(f"cinder.cmd.{part}", "cinder") for part in ("api", "scheduler", "volume")]
        self.start_modules("cinder", *cinder)
        for service in PORTS:
            self.wait_for(service, partial(answers, service))
        for queue in QUEUES:
            self.wait_for(queue, partial(broker_serves, queue))
