"""The containers of machines and balancers. Docker gives them no network."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cloudlab import LAB_ADDRESS
from cloudlab.isolation import run
from cloudlab.machines import disks, haproxy
from cloudlab.machines.model import Balancer, Machine

SEED = "/var/lib/cloud/seed/nocloud"


@dataclass
class Containers:
    image: str
    # Docker's, for a machine.
    flags: list[str]
    # A script that makes a machine ready to be removed.
    thaw: str
    # For all of a machine's services.
    environment: dict[str, str]
    # cloud-init's default user, unless it is the image's.
    login: str | None = None

    @property
    def label(self) -> str:
        return f"kubewright.lab.cloud=cloud{os.getpid()}"

    def name(self, owner: str) -> str:
        return f"cloud{os.getpid()}_{owner}"

    def image_name(self, image: str) -> str:
        return f"kubewright.local/lab-disk:{self.name(image)}"

    def folder(self, owner: str) -> Path:
        folder = Path.cwd() / owner
        folder.mkdir(exist_ok=True)
        return folder

    def start(self, owner: str, flags: list[str], image: str, command: list[str]) -> None:
        own = [f"--name={self.name(owner)}", f"--label={self.label}", "--network=none"]
        run("docker", "run", "--detach", "--pull=never", *own, *flags, image, *command)

    def start_machine(self, machine: Machine) -> None:
        seed = self.folder(machine.id)
        facts = {"instance-id": machine.id, "local-hostname": machine.hostname}
        (seed / "meta-data").write_text(json.dumps({**facts, "public-keys": machine.public_keys}))
        (seed / "user-data").write_bytes(machine.user_data)
        if self.login:
            user = json.dumps({"user": {"name": self.login}})
            (seed / "vendor-data").write_text(f"#cloud-config\n{user}\n")
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        variables += [f"LAB_ENVIRONMENT={' '.join(variables)}", f"LAB_RESOLVER={LAB_ADDRESS}"]
        flags = [*self.flags, *(f"--env={variable}" for variable in variables)]
        flags += ["--entrypoint=/opt/lab/instance-entry", f"--hostname={machine.hostname}"]
        image = self.image_name(machine.image) if machine.image else self.image
        self.start(machine.id, [*flags, f"--volume={seed}:{SEED}:ro"], image, [])

    def start_balancer(self, balancer: Balancer) -> None:
        folder = self.folder(balancer.id)
        haproxy.configure(folder, balancer)
        flags = ["--entrypoint=/usr/sbin/haproxy", f"--volume={folder}:{haproxy.MOUNT}"]
        self.start(balancer.id, flags, self.image, haproxy.COMMAND)

    def switch(self, owner: str, is_on: bool) -> None:
        run("docker", "start" if is_on else "stop", self.name(owner))

    def restart(self, owner: str) -> None:
        run("docker", "restart", self.name(owner))

    def process(self, owner: str) -> int:
        """0 if a test has stopped or removed the container."""
        command = ["docker", "inspect", "--format={{.State.Pid}}", self.name(owner)]
        return int(subprocess.run(command, capture_output=True, check=False).stdout.strip() or 0)

    def remove(self, container: str) -> None:
        for command in (["exec", container, "sh", "-c", self.thaw], ["rm", "-fv", container]):
            subprocess.run(["docker", *command], capture_output=True, check=False)

    def all(self) -> list[str]:
        return run("docker", "ps", "--all", "--quiet", f"--filter=label={self.label}").split()

    def write_image(self, image: str, machine: str) -> None:
        disks.capture(self.name(machine), self.image_name(image), self.label)

    def remove_image(self, image: str) -> None:
        subprocess.run(["docker", "rmi", self.image_name(image)], capture_output=True, check=False)
