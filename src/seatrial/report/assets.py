"""What every page needs to draw its charts. It takes seconds to make, so it is kept in the user's cache."""

import hashlib
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.campaign.images import cache
from seatrial.campaign.store import write_whole


class Assets(NamedTuple):
    vega: str
    specifications: dict[str, Any]


def _make() -> Assets:
    import altair
    import vl_convert

    from seatrial.report.charts import specifications

    vega_lite = ".".join(altair.SCHEMA_VERSION.split(".")[:2])
    return Assets(vl_convert.javascript_bundle(vl_version=vega_lite), specifications())  # type: ignore[call-arg, arg-type, unused-ignore]


def assets() -> Assets:
    """A cache that is damaged or cannot be written only costs time."""
    made_of = (
        Path(__file__).with_name("charts.py").read_text("utf-8") + version("altair") + version("vl-convert-python")
    )
    path = cache() / "charts" / f"{hashlib.sha256(made_of.encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError, TypeError):
        return Assets(**json.loads(path.read_bytes()))
    made = _make()
    with suppress(OSError):
        write_whole(path, json.dumps(made._asdict()).encode())
    return made
