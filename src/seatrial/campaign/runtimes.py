"""The shell command that starts the node side: natively, or in an image as the calling user and with no privileges."""

import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from seatrial.campaign.config import Node
from seatrial.campaign.images import stored_name
from seatrial.campaign.routes import Route
from seatrial.model.system import Image
from seatrial.workloads import engines

_PASSED_IN = '${CUDA_VISIBLE_DEVICES+"CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"}'
"""A scheduler's choice of cards is the one thing that an image takes from its surroundings."""
_CROSS_MEMORY = "MPIR_CVAR_CH4_CMA_ENABLE"
"""Docker forbids one process to read another's memory, which MPICH would try and not get over."""
_LOCK = 'lock=${SEATRIAL_NODE_LOCK:-/tmp/seatrial-node.lock}; [ -e "$lock" ] || (umask 222; : >"$lock")'

TAKE_EXPORTS = 'IFS= read -r exports && eval "$exports"; '
"""Any user can read a command line, so the config's variables come as the first line of input."""


def exports(environment: Mapping[str, str]) -> str:
    return "".join(f"export {shlex.quote(f'{name}={value}')}; " for name, value in environment.items())


@dataclass(frozen=True)
class Runner:
    """How to start the node side on one node. By default: here, with this Python and this code."""

    route: Route = field(default_factory=Route)
    environment: Mapping[str, str] = field(default_factory=dict)
    python: str = sys.executable
    folder: str = ""
    """Seatrial's cache on the node."""
    code: str | None = None
    """A folder in that cache."""
    image: Image | None = None

    @classmethod
    def here(cls, node: Node) -> "Runner":
        return cls(environment=node.environment, python=node.python or sys.executable)

    def _python_path(self, cache: str) -> str:
        return ":".join(filter(None, (f"{cache}/{self.code}", self.environment.get("PYTHONPATH"))))

    def _engine(self, image: Image, gpu: bool) -> str:
        start, cache = engines.start(image.runtime, gpu, self.environment), shlex.quote(f"{self.folder}:/seatrial")
        if image.runtime == "apptainer":
            target = shlex.quote(f"{self.folder}/{stored_name(image)}")
            return f'{start} --bind {cache} --bind "$lock:/seatrial.lock" {target}'
        return f'{start} --interactive --volume {cache} --volume "$lock:/seatrial.lock:ro" {stored_name(image)}'

    def command(self, arguments: Iterable[str], gpu: bool) -> list[str]:
        """Its input must start with a line of the `exports` of `environment`."""
        program = shlex.join([self.python, "-P", "-m", "seatrial.node", *arguments])
        if not self.image:
            code = {"PYTHONPATH": self._python_path(self.folder)} if self.code else {}
            return self.route.command(f"{TAKE_EXPORTS}{exports(code)}exec {program}")
        inside = {
            "HOME": "/seatrial/home",
            "PYTHONPATH": self._python_path("/seatrial"),
            "SEATRIAL_IMAGE": self.image.model_dump_json(),
            "SEATRIAL_NODE_LOCK": "/seatrial.lock",
        }
        if self.image.runtime == "docker" and _CROSS_MEMORY not in self.environment:
            inside[_CROSS_MEMORY] = "0"
        settings = shlex.join(f"{name}={value}" for name, value in inside.items())
        start = f"{self._engine(self.image, gpu)} env {_PASSED_IN} {settings} {program}"
        return self.route.command(f"{TAKE_EXPORTS}{_LOCK}; cd /; {start}")
