"""Makes a Docker image of all that a machine's disk would hold.

`docker commit` skips volumes, and cannot record what was deleted from one. So the image is put
together from the container's own files and those of its volumes.
"""

import json
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from cloudlab.isolation import run


@contextmanager
def piped(*arguments: str, is_input: bool = False) -> Iterator[IO[bytes]]:
    stdin, stdout = subprocess.DEVNULL, subprocess.PIPE
    if is_input:
        stdin, stdout = stdout, stdin
    with subprocess.Popen(["docker", *arguments], stdin=stdin, stdout=stdout) as docker:
        stream = docker.stdin or docker.stdout
        assert stream
        try:
            yield stream
        except BaseException:
            # Or it would take half an archive for the whole.
            docker.kill()
            raise
        if not is_input:
            stream.read()
    if docker.returncode:
        raise RuntimeError(f"docker {' '.join(arguments)} ended with {docker.returncode}")


def copy(
    source: IO[bytes], folder: PurePosixPath, left_out: list[str], to: tarfile.TarFile
) -> None:
    """Adds an archive whose names start in that folder, less what is in the other folders."""
    with tarfile.open(fileobj=source, mode="r|") as archive:
        for member in archive:
            path = folder / member.name
            if any(path.is_relative_to(each) for each in left_out):
                continue
            member.name = str(path.relative_to("/"))
            if member.islnk():
                member.linkname = str((folder / member.linkname).relative_to("/"))
            # These would override the new names.
            kept = member.pax_headers.items()
            member.pax_headers = {k: v for k, v in kept if k not in ("path", "linkpath")}
            to.addfile(member, archive.extractfile(member) if member.isreg() else None)


def capture(container: str, image: str, label: str) -> None:
    mounts = json.loads(run("docker", "inspect", "--format={{json .Mounts}}", container))
    volumes = [mount["Destination"] for mount in mounts if mount["Type"] == "volume"]
    # The lab's own, such as cloud-init's seed.
    foreign = [mount["Destination"] for mount in mounts if mount["Type"] == "bind"]
    with (
        piped("import", f"--change=LABEL {label}", "-", image, is_input=True) as sink,
        tarfile.open(fileobj=sink, mode="w|") as disk,
    ):
        with piped("export", container) as files:
            copy(files, PurePosixPath("/"), volumes + foreign, disk)
        for volume in volumes:
            with piped("cp", f"{container}:{volume}", "-") as files:
                copy(files, PurePosixPath(volume).parent, foreign, disk)
