"""`python -m cloudlab.openstack.serve FOLDER [--keep]` runs a fresh cloud until its input ends.

When the cloud is ready, this prints the id of a process in its namespaces. With `--keep` it runs
until it is killed, and meanwhile tests use that cloud instead of starting their own.
"""

import fcntl
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from cloudlab.openstack.services import chroot


def kept_process(record: IO[str]) -> str:
    """Nothing if no cloud is kept. It waits for one that is starting."""
    while True:
        try:
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            record.seek(0)
            if process := record.read():
                return process
            time.sleep(0.5)
        else:
            fcntl.flock(record, fcntl.LOCK_UN)
            return ""


def serve(folder: Path, record: IO[str] | None) -> None:
    command, pipe = chroot.booting(folder, "serve"), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as init:
        assert init.stdout
        # Each becomes readable when its other end closes.
        watched = [init.stdout] if record else [init.stdout, sys.stdin.buffer]
        if init.stdout not in select.select(watched, [], [])[0] or not init.stdout.readline():
            sys.exit(1)
        if record:
            print(init.pid, end="", file=record, flush=True)
        print(init.pid, flush=True)
        select.select(watched, [], [])


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--keep"]):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    if os.geteuid():
        sys.exit("OpenStack's services need root")
    if not (folder / "furnishings.stamp").exists():
        sys.exit(f"run `python -m cloudlab.openstack.install {folder}` first")
    os.environ["PATH"] += ":/usr/sbin"
    with (folder / "kept").open("a+") as record:
        if process := kept_process(record):
            print(process)
        elif "--keep" in sys.argv:
            record.truncate(0)
            fcntl.flock(record, fcntl.LOCK_EX)
            serve(folder, record)
        else:
            serve(folder, None)


main()
