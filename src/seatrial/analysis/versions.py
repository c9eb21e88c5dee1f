"""A campaign's published versions. One never changes, and the same content is never published twice."""

import hashlib
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seatrial.analysis.judge import Judgement
from seatrial.analysis.published import MANIFEST as MANIFEST
from seatrial.analysis.published import numbered
from seatrial.campaign.config import Config
from seatrial.campaign.store import sync
from seatrial.model.key import digest
from seatrial.node.software import source_digest


def _attempts(judgement: Judgement) -> list[dict[str, object]]:
    records = (record for each in judgement.standings for record in each.counted)
    return [{"key": each.key, "attempt": each.attempt, "finished_at": each.finished_at.isoformat()} for each in records]


def shown_config(config: Config) -> dict[str, Any]:
    """The config as the page gives it: without waiting times, local paths, or variables, which may hold secrets."""
    hidden: dict[str, Any] = dict.fromkeys(("wait", "queue_timeout", "max_age", "environment"), True)
    hidden |= {"image": {"ready"}, "nodes": {"__all__": {"environment"}}}
    shown = config.model_dump(mode="json", exclude_defaults=True, exclude=hidden)
    return {name: value for name, value in shown.items() if value != {}}


def identify(judgement: Judgement) -> str:
    """A digest of what a version shows, but for the history of earlier versions, which each new one would change."""
    code = source_digest(Path(__file__).parents[1], "analysis/*.py", "report/*.py", "report/templates/*")
    held = [(each.reference, each.expected) for each in judgement.cohorts if each.reference]
    return digest(
        [
            _attempts(judgement),
            shown_config(judgement.campaign.config),
            sorted({(reference.name, reference.origin, reference.tolerance, value) for reference, value in held}),
            repr(judgement.scoring and judgement.scoring.definition),
            [digest(vars(finding)) for finding in judgement.findings],
            [each.system and each.system.model_dump(mode="json", include={"host", "gpus"}) for each in judgement.plans],
            code,
        ]
    )


def _checksums(version: Path) -> dict[str, str]:
    files = (file for file in sorted(version.iterdir()) if not file.name.startswith(".") and file.is_file())
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def find(campaign: Path, identity: str) -> Path | None:
    """The version with this identity, unless some of it has been lost or changed."""
    for _, folder in sorted(numbered(campaign).items(), reverse=True):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["identity"] == identity and manifest["files"].items() <= _checksums(folder).items():
                return folder
    return None


def publish(campaign: Path, draft: Path, judgement: Judgement, identity: str) -> Path:
    """Add a manifest to the folder `draft`, and make it the next version in one step."""
    from importlib.metadata import version

    config = judgement.campaign.config
    manifest = {
        "schema": 1,
        "identity": identity,
        "campaign": config.campaign,
        "site": config.site,
        "verdict": judgement.verdict,
        "published_at": datetime.now(UTC).isoformat(),
        "seatrial": version("seatrial"),
        "config": config.model_dump(mode="json", exclude_defaults=True),
        "attempts": _attempts(judgement),
        "files": _checksums(draft),
    }
    (draft / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
    for path in (*draft.iterdir(), draft):
        sync(path)
    campaign.mkdir(exist_ok=True)
    return draft.rename(campaign / f"v{1 + max(numbered(campaign), default=0):04}")


def point_latest_at(version: Path) -> None:
    latest, link = version.with_name("latest"), version.with_name(f".latest-{os.urandom(4).hex()}")
    if latest.is_dir() and not latest.is_symlink():  # a copy that followed links has made it a folder
        latest.rename(version.with_name(f".copied{link.name}"))
    link.symlink_to(version.name)
    link.replace(latest)
