"""Options as a job holds them: a file is known by its content, and travels with the job."""

import base64
import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from seatrial.model.base import Scalar
from seatrial.workloads.contract import Options


class Content(NamedTuple):
    digest: str
    encoded: str
    """In Base64."""
    start: bytes


@lru_cache(maxsize=64)
def _content(path: Path, changed: int) -> Content:
    data = path.read_bytes()
    return Content(f"sha256:{hashlib.sha256(data).hexdigest()[:16]}", base64.b64encode(data).decode(), data[:16])


def content(path: Path) -> Content:
    return _content(path, path.stat().st_mtime_ns)


def for_job(options: Options) -> tuple[dict[str, Scalar], dict[str, str]]:
    """The options with a digest in place of each path, and each file's content in Base64."""
    files = {name: content(path) for name, path in options if isinstance(path, Path)}
    digests = {name: file.digest for name, file in files.items()}
    return options.model_dump(mode="json") | digests, {name: file.encoded for name, file in files.items()}
