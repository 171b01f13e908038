"""The first process of the services' namespaces. When it ends, the kernel ends all the others.

It ends with its input, so that nothing outlives the process that asked for it.
"""

import os
import shutil
import socket
import sys
import threading
from pathlib import Path

from cloudlab.isolation import run
from cloudlab.openstack.services import furnishings, schemas, settings
from cloudlab.openstack.services.daemons import Daemons

SEEDS = Path("/seeds")


def restore(seed: str) -> None:
    run("cp", "-a", f"{SEEDS / seed}/.", str(settings.STATE))


def save(seed: str, daemons: Daemons) -> None:
    daemons.stop_database()
    SEEDS.mkdir(exist_ok=True)
    shutil.rmtree(SEEDS / seed, ignore_errors=True)
    run("cp", "-a", str(settings.STATE), str(SEEDS / seed))


def make_schemas(daemons: Daemons) -> None:
    Path("/etc/hosts").write_text("127.0.0.1 localhost lab\n")
    Path("/etc/resolv.conf").write_text("")
    schemas.make_folders()
    daemons.start_database()
    schemas.migrate()
    save("schemas", daemons)


def furnish(daemons: Daemons) -> None:
    restore("schemas")
    daemons.start_foundations()
    furnishings.fill_catalog()
    daemons.start_the_rest()
    furnishings.add_resources()
    save("furnishings", daemons)


def serve(daemons: Daemons) -> None:
    restore("furnishings")
    daemons.start_foundations()
    daemons.start_the_rest()
    print("ready", flush=True)
    threading.Event().wait()


def end_with_input() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


threading.Thread(target=end_with_input, daemon=True).start()
socket.sethostname("lab")
settings.write_all()
{"schemas": make_schemas, "furnishings": furnish, "serve": serve}[sys.argv[1]](Daemons())
