"""Runs what a Compose service or a pod describes: as its image's user, on a read-only root."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from deploy.check.images import Image
from deploy.check.network import Network

STOP_S = 30  # How long a container may take to stop after SIGTERM.


class Container:
    def __init__(self, name: str, address: str, sandbox: Sequence[str], command: Sequence[str], log: Path) -> None:
        self.name, self.address, self.log = name, address, log
        self._sandbox = sandbox
        with log.open("w") as output:
            line = self._line(command, address)
            self.process = subprocess.Popen(line, stdout=output, stderr=output, start_new_session=True)

    def exec(self, command: Sequence[str], address: str | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a command in this sandbox; with an `address`, on that container's network."""
        return subprocess.run(self._line(command, address or self.address), capture_output=True, text=True, timeout=60)

    def signal(self, number: int) -> None:
        os.kill(self._pid, number)

    def stop(self) -> int:
        if self.process.poll() is None:
            self.signal(signal.SIGTERM)
        return self.process.wait(STOP_S)

    def kill(self) -> None:
        """Kills the process group, because the command would outlive bubblewrap."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def peak_mib(self) -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[0]) // 1024

    @property
    def _pid(self) -> int:
        """The process id of the command, which is bubblewrap's one child."""
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def _line(self, command: Sequence[str], address: str) -> list[str]:
        return ["nsenter", f"--net=/run/netns/{address}", *self._sandbox, *command]


class Machine:
    def __init__(self, folder: Path, images: Mapping[str, Image]) -> None:
        self._folder, self._images, self._network = folder, images, Network(folder)
        self.containers: list[Container] = []

    def up(self, name: str, service: Mapping[str, Any]) -> Container:
        """Starts a Compose service."""
        image = self._image(service["image"])
        scratch = (
            [entry.partition(":")[0] for entry in service.get("tmpfs", [])] if service.get("read_only") else ["/tmp"]
        )
        mounts = [option for path in scratch for option in self._empty_folder(path)]
        for mount in service.get("volumes", []):
            source = mount["source"] if mount["type"] == "bind" else self._volume(mount, image)
            mounts += ["--ro-bind" if mount.get("read_only") else "--bind", source, mount["target"]]
        command = [*(service.get("entrypoint") or image.entrypoint), *(service.get("command") or [])]
        return self._start(name, image.sandbox(service.get("environment", {}), mounts), command)

    def schedule(self, pod: Mapping[str, Any], config: Mapping[str, Any], secret: Mapping[str, str]) -> Container:
        """Starts a Deployment's template, with its ConfigMap and its Secret's data."""
        (container,) = pod["spec"]["containers"]
        assert container["envFrom"] == [{"configMapRef": {"name": config["metadata"]["name"]}}]
        variables = dict(config["data"])
        for variable in container["env"]:
            if field := variable["valueFrom"].get("fieldRef"):
                variables[variable["name"]] = pod["metadata"]["labels"][field["fieldPath"].split("'")[1]]
            elif (reference := variable["valueFrom"]["secretKeyRef"])["key"] in secret or not reference.get("optional"):
                variables[variable["name"]] = secret[reference["key"]]
        arguments = [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], word) for word in container["args"]]
        mounts = [option for mount in container["volumeMounts"] for option in self._empty_folder(mount["mountPath"])]
        image = self._image(container["image"])
        return self._start(f"{arguments[-1]}-pod", image.sandbox(variables, mounts), [*image.entrypoint, *arguments])

    def close(self) -> None:
        for container in self.containers:
            container.kill()

    def _start(self, name: str, sandbox: Sequence[str], command: Sequence[str]) -> Container:
        address = self._network.join(name)
        self.containers.append(Container(name, address, sandbox, command, self._folder / f"{name}-{address}.log"))
        return self.containers[-1]

    def _image(self, reference: str) -> Image:
        return next(image for name, image in self._images.items() if reference.rpartition(":")[0].endswith(name))

    def _empty_folder(self, target: str) -> list[str]:
        Path(folder := mkdtemp(dir=self._folder)).chmod(0o1777)
        return ["--bind", folder, target]

    def _volume(self, mount: Mapping[str, str], image: Image) -> str:
        """A new volume takes the owner of the folder that it covers, as Docker's does."""
        if not (volume := self._folder / "volumes" / mount["source"]).exists():
            volume.mkdir(parents=True)
            covered = image.inside(mount["target"]).stat()
            os.chown(volume, covered.st_uid, covered.st_gid)
        return str(volume)
