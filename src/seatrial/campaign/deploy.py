"""Gets a node ready: looks at it, and sends what it lacks of code, image and environment, each named by its digest."""

import io
import platform
import re
import shlex
import sys
import tarfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from seatrial import workloads
from seatrial.campaign import images
from seatrial.campaign.config import Node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.routes import Route, tethered
from seatrial.campaign.runtimes import TAKE_EXPORTS, Runner, exports
from seatrial.model.key import digest
from seatrial.model.system import Image
from seatrial.node.software import SOURCES

_FOR_TOOLS = re.compile("PATH|LD_LIBRARY_PATH|HOME|TMPDIR|XDG_[A-Z_]+|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS\\w*)")
_SURVEY = """
folder=${SEATRIAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/seatrial}
mkdir -p "$folder/home" "$folder/images" && cd "$folder" || exit
echo "seatrial:folder=$PWD"
echo "seatrial:architecture=$(uname -m)"
echo "seatrial:flavour=$(flavour)"
echo "seatrial:address=$(echo "$SSH_CONNECTION" | cut -d' ' -f3)"
echo "seatrial:has=" $(for name in code-* env-*/done images/*.sif; do [ -e "$name" ] && echo "$name"; done)
echo "seatrial:engines=" $(for name in apptainer docker; do command -v $name >/dev/null && echo $name; done)
"""


@dataclass(frozen=True)
class Survey:
    folder: str
    architecture: str
    flavour: str
    address: str
    has: str
    engines: str


def _archive(files: Mapping[str, bytes]) -> tuple[str, bytes]:
    """A tar file's digest and bytes, which depend on nothing but the files' names and contents."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), 10**9
            archive.addfile(entry, io.BytesIO(content))
    return digest(buffer.getvalue().hex()), buffer.getvalue()


@cache
def node_code() -> tuple[str, bytes]:
    """The node side, with the packages that hold installed workloads."""
    ours = Path(workloads.__file__).parents[1]
    paths = [(ours.parent, ours / "__init__.py")]
    paths += [
        (ours.parent, file)
        for part in ("model", "node", "workloads")
        for kind in SOURCES
        for file in (ours / part).glob(kind)
    ]
    plugins = entry_points(group=workloads.ENTRY_POINTS)
    for spec in filter(None, (find_spec(plugin.module.partition(".")[0]) for plugin in plugins)):
        top = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
        paths += [
            (top.parent, file)
            for file in (top, *top.rglob("*"))
            if file.is_file() and file.suffix not in (".pyc", ".nbi", ".nbc")
        ]
    files = {str(file.relative_to(root)): file.read_bytes() for root, file in paths}
    listed = "".join(sorted(f"{plugin.name} = {plugin.value}\n" for plugin in plugins))
    files["seatrial-0.dist-info/METADATA"] = b"Name: seatrial\nVersion: 0\n"
    files["seatrial-0.dist-info/entry_points.txt"] = f"[{workloads.ENTRY_POINTS}]\n{listed}".encode()
    return _archive(files)


@dataclass(frozen=True)
class Outfitter:
    """Does its work on one node."""

    node: Node
    route: Route
    processes: Processes
    log: Path
    say: Callable[[str], None]

    def survey(self) -> Survey:
        flavour = (images.CONTAINERS / "flavour.sh").read_text()
        script = f"flavour() {{\n{flavour}\n}}\n{exports(self.node.environment)}{_SURVEY}"
        answer = self.processes.ask(self.route.command("sh -s"), script.encode(), log=self.log)
        found = dict(re.findall(r"seatrial:(\w+)=(.*)", answer))
        if found.keys() != Survey.__dataclass_fields__.keys():
            raise Unreachable(f"its shell did not run the command, and said: {answer.strip()[:200]}")
        survey = Survey(**found)
        if self.node.runtime == "native":
            return survey
        if self.node.runtime not in survey.engines.split():
            raise Unreachable(f"{self.node.runtime} is not on its PATH. Install it, or set PATH in `environment`")
        if survey.architecture != platform.machine():
            raise Unreachable(f"it is {survey.architecture}, and images made here are {platform.machine()}")
        if re.search(r"[:,]", survey.folder):
            raise Unreachable(
                f"{survey.folder} cannot be mounted, for its ':' or ','. Set SEATRIAL_CACHE in `environment`"
            )
        return survey

    def _run(self, survey: Survey, script: str, given: bytes | IO[bytes] | None) -> str:
        """With `given` as its input, it has only those variables that find tools, which can go on a command line."""
        script, environment = f"cd {shlex.quote(survey.folder)} && {script}", self.node.environment
        if given is None:
            command = self.route.command(TAKE_EXPORTS + tethered(script))
            return self.processes.ask(command, exports(environment), None, self.log)
        tools = {name: value for name, value in environment.items() if _FOR_TOOLS.fullmatch(name)}
        return self.processes.ask(self.route.command(exports(tools) + script), given, None, self.log)

    def _unpack(self, survey: Survey, name: str, archive: bytes) -> None:
        """Whole or not at all. Nodes that share a home may race, and then the first one's copy stays."""
        steps = f'tar -xf - -C "$draft" && {{ mv -T "$draft" {name} 2>/dev/null || [ -d {name} ]; }}'
        self._run(survey, f'draft=$(mktemp -d draft-XXXXXX) && {steps}; code=$?; rm -rf "$draft"; exit $code', archive)

    def _send_image(self, survey: Survey, image: Image) -> None:
        name = images.stored_name(image)
        if image.runtime == "docker":
            if not self._run(survey, f"docker images --quiet {name}", b"").strip():
                self.say("sending the image")
                with (
                    self.log.open("ab") as errors,
                    self.processes.start(["docker", "save", name], errors, None) as save,
                ):
                    self._run(survey, "docker load", save.stdout)
        elif name not in survey.has.split() and not self._run(survey, f"ls {name} 2>/dev/null; true", b"").strip():
            self.say("sending the image")
            arrived = f'[ "$(sha256sum <"$draft")" = "{image.digest.removeprefix("sha256:")}  -" ]'
            broken = '{ rm -f "$draft"; echo "the image did not arrive whole" >&2; exit 1; }'
            steps = f'cat >"$draft" && {arrived} && mv "$draft" {name} || {broken}'
            with (images.cache() / name).open("rb") as file:
                self._run(survey, f"draft=$(mktemp draft-XXXXXX) && {steps}", file)

    def _make_environment(self, survey: Survey, flavour: str) -> str:
        lock, archive = _archive(images.installer(flavour))
        name = f"env-{survey.architecture}-{lock}"
        if f"{name}/done" not in survey.has.split():
            self.say(f"making the {flavour} environment, once")
            self._unpack(survey, name, archive)
            install = f"[ -e {name}/done ] || {{ sh {name}/install.sh {name}/venv && touch {name}/done; }}"
            try:
                self._run(survey, f"flock {name}/install.sh sh -c {shlex.quote(install)}", None)
            except Unreachable as error:
                raise Unreachable(
                    f"its environment could not be made: {error}. Name a `python`, or use an image"
                ) from None
        return f"{survey.folder}/{name}/venv/bin/python"

    def equip(self, survey: Survey, flavour: str, image: Image | None) -> Runner:
        hashed, archive = node_code()
        if (code := f"code-{hashed}") not in survey.has.split():
            self._unpack(survey, code, archive)
        if image:
            self._send_image(survey, image)
        usual = "python3" if image else sys.executable if self.node.via == "slurm" else None
        address = self.node.address or survey.address
        return Runner(
            route=self.route,
            environment=self.node.environment | ({"SEATRIAL_ADDRESS": address} if address else {}),
            python=self.node.python or usual or self._make_environment(survey, flavour),
            folder=survey.folder,
            code=code,
            image=image,
        )
