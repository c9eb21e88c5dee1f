"""Builds container images, once for each recipe, and keeps them in the user's cache."""

import fcntl
import hashlib
import os
import pwd
import re
import shlex
import shutil
import ssl
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from seatrial.campaign.config import ImageSettings
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.routes import Route, tethered
from seatrial.model.key import digest
from seatrial.model.system import Image
from seatrial.workloads.engines import Engine

CONTAINERS = Path(__file__).parents[1] / "containers"
REQUIREMENTS = Path(__file__).parents[1] / "requirements"
DEBIAN = "debian"
"""As a base: made on the spot from Debian's packages, with no registry."""
_DEBIAN_PACKAGES = "python3,python3-venv,ca-certificates,libibverbs1,ibverbs-providers,librdmacm1"
_RECIPES = {"apptainer": "apptainer.def", "docker": "Dockerfile"}
_SITE_SETTINGS = (
    "pip_index_url",
    "pip_extra_index_url",
    "pip_default_timeout",
    "http_proxy",
    "https_proxy",
    "no_proxy",
)


def cache() -> Path:
    """The same rule gives a node's folder, so one that shares this home needs nothing sent."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seatrial"
    return Path(os.environ.get("SEATRIAL_CACHE") or usual).absolute()


def installer(flavour: str) -> dict[str, bytes]:
    """The files that make a node's environment."""
    locks = ("node", *([] if flavour == "cpu" else [flavour]))
    lock = b"".join((REQUIREMENTS / f"{name}.txt").read_bytes() for name in locks)
    return {"install.sh": (CONTAINERS / "install.sh").read_bytes(), "lock.txt": lock}


def stored_name(image: Image) -> str:
    """A file in the cache, or Docker's tag. It follows from the content, so a node that has the name has the image."""
    short = image.digest.removeprefix("sha256:")[:24]
    return f"images/{short}.sif" if image.runtime == "apptainer" else f"seatrial:{short}"


@dataclass(frozen=True)
class Recipe:
    runtime: Engine
    flavour: str
    settings: ImageSettings

    @property
    def base(self) -> str:
        return self.settings.base or (CONTAINERS / "base.txt").read_text().strip()

    @property
    def files(self) -> dict[str, bytes]:
        own = {name: (CONTAINERS / name).read_bytes() for name in (_RECIPES[self.runtime], "openmp.sh")}
        return installer(self.flavour) | own

    @property
    def digest(self) -> str:
        return digest(
            [
                _DEBIAN_PACKAGES if self.base == DEBIAN else self.base,
                {name: content.decode() for name, content in self.files.items()},
            ]
        )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _write_context(recipe: Recipe, folder: Path) -> None:
    folder.mkdir()
    for name, content in recipe.files.items():
        (folder / name).write_bytes(content)
    settings = (f"export {k}={shlex.quote(v)}\n" for k, v in os.environ.items() if k.lower() in _SITE_SETTINGS)
    (folder / "site.env").write_text("".join(settings))
    bundle = os.environ.get("PIP_CERT") or os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
    if bundle:
        shutil.copyfile(bundle, folder / "ca.crt")


def _root_flags() -> list[str]:
    """Anyone else gets Apptainer's fakeroot unasked. Root takes it too where it has been set up."""
    mapped = Path("/etc/subuid").read_text().split() if Path("/etc/subuid").exists() else []
    is_mapped = any(line.partition(":")[0] in ("0", pwd.getpwuid(0).pw_name) for line in mapped)
    return ["--fakeroot"] if os.geteuid() == 0 and is_mapped else []


@dataclass(frozen=True)
class Builder:
    processes: Processes
    log: Path
    say: Callable[[str], None]

    def _run(self, folder: Path, *words: str | Path) -> None:
        script = f"cd {shlex.quote(str(folder))} && {shlex.join(map(str, words))} >&2"
        self.processes.ask(Route().command(tethered(script)), given="", seconds=None, log=self.log)

    def _docker_id(self, name: str) -> str:
        return self.processes.ask(["docker", "image", "inspect", "--format={{.Id}}", "--", name]).strip()

    def _debian(self) -> Path:
        archive = cache() / f"debian-bookworm-{digest(_DEBIAN_PACKAGES)[:8]}.tar"
        if not archive.exists():
            if not shutil.which("mmdebstrap"):
                raise Unreachable("a base from Debian's packages needs mmdebstrap: apt install mmdebstrap uidmap")
            own = Path("/etc/apt/sources.list.d/debian.sources")
            mirror = [own] if own.exists() and "bookworm" in own.read_text() else []
            draft = archive.with_name(f"draft-{os.urandom(4).hex()}.tar")
            packages = f"--include={_DEBIAN_PACKAGES}"
            self._run(cache(), "mmdebstrap", "--variant=apt", packages, "bookworm", draft, *mirror)
            draft.rename(archive)
        return archive

    def _base(self, recipe: Recipe, folder: Path) -> str:
        """The base, fetched or made, as the runtime's recipe names it."""
        if recipe.base != DEBIAN:
            try:
                if recipe.runtime == "docker":
                    self._run(folder, "docker", "pull", "--", recipe.base)
                    return recipe.base
                # Apptainer takes a tag or a digest, but not both.
                pinned = re.sub(r":[^:/@]+@", "@", recipe.base)
                # Fetched as real root, it would keep its device nodes, which fakeroot then cannot unpack.
                self._run(folder, "apptainer", "build", *_root_flags(), "base.sif", f"docker://{pinned}")
                return "base.sif"
            except Unreachable as error:
                if self.processes.stopping:
                    raise
                self.say(f"The base image could not be fetched ({error}). Making one from Debian's packages.")
        archive = self._debian()
        if recipe.runtime == "docker":
            self._run(folder, "docker", "import", archive, "seatrial-base:bookworm")
            return "seatrial-base:bookworm"
        (folder / "base").mkdir(exist_ok=True)
        self._run(folder, "tar", "-xf", archive, "-C", "base", "--exclude=./dev/*", "--no-same-owner")
        return "base"

    def _build(self, recipe: Recipe) -> Image:
        self.say(f"Building the {recipe.flavour} image for {recipe.runtime}, once. The log is {self.log}")
        with tempfile.TemporaryDirectory(dir=cache(), prefix="build-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            _write_context(recipe, folder / "context")
            base = f"BASE={self._base(recipe, folder)}"
            if recipe.runtime == "docker":
                flags: tuple[str, ...] = ("--network=host", "--iidfile=id", "--build-arg", base)
                self._run(folder, "docker", "build", *flags, "context")
                found = (folder / "id").read_text().strip()
            else:
                # zstd packs ten times as fast as gzip. As a variable, it is ignored by versions before 1.4.
                packing = "APPTAINER_MKSQUASHFS_ARGS=-comp zstd -Xcompression-level 3"
                flags = (*_root_flags(), f"--bind={folder}/context:/mnt", "--build-arg", base)
                self._run(folder, "env", packing, "apptainer", "build", *flags, "image.sif", "context/apptainer.def")
                found = _sha256(folder / "image.sif")
            image = Image(runtime=recipe.runtime, flavour=recipe.flavour, recipe=recipe.digest, digest=found)
            self._keep(image, folder / "image.sif")
        return image

    def _keep(self, image: Image, file: Path) -> None:
        if image.runtime == "docker":
            self._run(cache(), "docker", "tag", image.digest, stored_name(image))
        else:
            file.replace(cache() / stored_name(image))

    def _is_kept(self, image: Image) -> bool:
        try:
            name = stored_name(image)
            return (cache() / name).exists() if image.runtime == "apptainer" else bool(self._docker_id(name))
        except Unreachable:
            return False

    def _adopt(self, recipe: Recipe, ready: str) -> Image:
        found = self._docker_id(ready) if recipe.runtime == "docker" else _sha256(Path(ready))
        image = Image(runtime=recipe.runtime, flavour=recipe.flavour, digest=found)
        link = cache() / f"link-{os.urandom(4).hex()}"
        if recipe.runtime == "apptainer":
            link.symlink_to(Path(ready).absolute())
        self._keep(image, link)
        return image

    def obtain(self, recipe: Recipe) -> Image:
        """The image, built now if the cache does not have it. Raises Unreachable with the cause."""
        if not shutil.which(recipe.runtime):
            raise Unreachable(f"{recipe.runtime} is not installed on the controlling host, or not on its PATH")
        (cache() / "images").mkdir(parents=True, exist_ok=True)
        if recipe.settings.ready:
            return self._adopt(recipe, recipe.settings.ready)
        with (cache() / "images" / f"{recipe.digest}.json").open("a+") as note:
            fcntl.flock(note, fcntl.LOCK_EX)  # another run may be building it
            note.seek(0)
            if (known := note.read()) and self._is_kept(image := Image.model_validate_json(known)):
                return image
            image = self._build(recipe)
            note.truncate(0)
            note.write(image.model_dump_json())
        return image
