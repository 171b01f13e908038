"""`python -m cloudlab.openstack.install FOLDER` makes all that a cloud starts from. It needs root.

It repeats only the stages whose recipe has changed, and those after them.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

from cloudlab.openstack.services import chroot, packages

# The files that decide what each stage makes.
RECIPES = {
    "packages": ["packages.py"],
    "schemas": ["schemas.py", "api.py"],
    "furnishings": ["furnishings.py", "tenants.py", "settings.py"],
}


def build(folder: Path, stage: str) -> None:
    if stage == "packages":
        packages.build(folder / "root")
        return
    with subprocess.Popen(chroot.booting(folder, stage), stdin=subprocess.PIPE) as init:
        if init.wait():
            sys.exit(f"could not make OpenStack's {stage}; see {folder}/root/var/log/lab")


def install(folder: Path) -> None:
    recipe = hashlib.sha256()
    for stage, files in RECIPES.items():
        for name in files:
            recipe.update(Path(packages.__file__).with_name(name).read_bytes())
        stamp = folder / f"{stage}.stamp"
        if not stamp.exists() or stamp.read_text() != recipe.hexdigest():
            for later in list(RECIPES)[list(RECIPES).index(stage) :]:
                (folder / f"{later}.stamp").unlink(missing_ok=True)
            since = time.monotonic()
            build(folder, stage)
            stamp.write_text(recipe.hexdigest())
            print(f"made OpenStack's {stage} in {time.monotonic() - since:.0f} s", file=sys.stderr)


def main() -> None:
    if len(sys.argv) != 2 or os.geteuid():
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] += ":/usr/sbin"
    with (folder / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install(folder)


main()
