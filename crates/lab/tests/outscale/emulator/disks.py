"""An image holds what a disk would. A script stands in for Docker."""

import io
import json
import os
import tarfile
import unittest
from pathlib import Path

from cloudlab.machines.disks import capture

DOCKER = """#!/bin/sh
if [ "$1" = import ]; then exec cat >image.tar; fi
exec cat "$1.out"
"""
MOUNTS = [{"Type": "volume", "Destination": "/var"}, {"Type": "bind", "Destination": "/var/seed"}]
LONG = "var/lib/" + "x" * 200


def write_archive(file, names, links=()):
    with tarfile.open(file, "w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size, member.uid = len(name), 1000
            archive.addfile(member, io.BytesIO(name.encode()))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.LNKTYPE, target
            archive.addfile(member)


class Disks(unittest.TestCase):
    def setUp(self):
        Path("docker").write_text(DOCKER)
        Path("docker").chmod(0o755)
        os.environ["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
        Path("inspect.out").write_text(json.dumps(MOUNTS))
        write_archive("export.out", ["etc/machine-id", "var/deleted-since", "variety"])
        write_archive("cp.out", [LONG, "var/seed/user-data"], [("var/link", LONG)])

    def test_it_has_the_volume_as_it_is_and_no_seed(self):
        capture("machine", "image", "key=value")
        with tarfile.open("image.tar") as image:
            self.assertEqual(image.getnames(), ["etc/machine-id", "variety", LONG, "var/link"])
            self.assertEqual(image.extractfile("var/link").read(), LONG.encode())
            self.assertEqual(image.getmember(LONG).uid, 1000)

    def test_a_failure_of_docker_is_not_hidden(self):
        Path("docker").write_text(DOCKER.replace("exec cat >image.tar", "cat >image.tar; exit 3"))
        with self.assertRaisesRegex(RuntimeError, "import .* ended with 3"):
            capture("machine", "image", "key=value")


unittest.main()
