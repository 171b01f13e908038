"""Runs the lab's own modules among the installed packages."""

from pathlib import Path

import cloudlab

SOURCE = "/opt/lab"
VARIABLES = ["PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8", "HOME=/run", "PYTHONWARNINGS=ignore"]
VARIABLES += [f"PYTHONPATH={SOURCE}"]

# The source is read-only so that Python leaves no bytecode in it.
MOUNTS = f"""
mount -t proc proc "$0/proc"
mount --rbind /dev "$0/dev"
for folder in run state tmp; do mount -t tmpfs -o X-mount.mkdir tmpfs "$0/$folder"; done
mount -o bind,ro,X-mount.mkdir "$1" "$0{SOURCE}/cloudlab"
ip link set lo up
shift
exec chroot "$0" "$@"
"""


def python(module: str) -> list[str]:
    return ["env", "-i", *VARIABLES, "python3", "-m", f"cloudlab.openstack.services.{module}"]


def booting(folder: Path, task: str) -> list[str]:
    """The words that run a task of `init` in new namespaces, with only a loopback interface."""
    namespaces = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
    shell = ["sh", "-ec", MOUNTS, str(folder / "root"), cloudlab.__path__[0]]
    return [*namespaces, *shell, *python("init"), task]


def joining(folder: Path, process: int, module: str) -> list[str]:
    """The words that run a module beside the services that `process` has booted."""
    namespaces = ["nsenter", f"--target={process}", "--net", "--mount", "--"]
    return [*namespaces, "chroot", str(folder / "root"), *python(module)]
