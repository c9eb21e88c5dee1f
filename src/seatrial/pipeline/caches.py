"""Snakemake, Numba and CuPy stop where they cannot write a cache, as in a service account or a read-only home."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path.absolute(), *path.absolute().parents) if os.access(each, os.F_OK))


def can_make(folder: Path) -> bool:
    """Whether files could be written there, once it has been made."""
    nearest = nearest_existing(folder)
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _spare_folder() -> str:
    folder = tempfile.mkdtemp(prefix="seatrial-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def keep_caches_writable() -> None:
    """A cache that cannot be written moves to SEATRIAL_CACHE, or else to a folder that lasts for this command."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for a user that has no name)
    usual = {"XDG_CACHE_HOME": home / ".cache", "CUPY_CACHE_DIR": home / ".cupy"}
    barred = [name for name, folder in usual.items() if not can_make(Path(os.environ.get(name) or folder))]
    if barred:
        spare = Path(os.environ.get("SEATRIAL_CACHE") or _spare_folder()).absolute()
        os.environ.update({name: str(spare / usual[name].name.lstrip(".")) for name in barred})
