"""The JSON Schemas of what Seatrial keeps and sends. `python -m seatrial.exchange.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, create_model

from seatrial.analysis.findings import Verdict
from seatrial.analysis.rows import Measurement
from seatrial.exchange.archive import Manifest
from seatrial.exchange.snapshot import Snapshot
from seatrial.model.record import Record
from seatrial.model.system import Gpu, Host, Image


def _row(title: str, description: str, required: dict[str, Any], optional: dict[str, Any]) -> Any:
    columns: dict[str, Any] = {name: (kind, ...) for name, kind in required.items()}
    columns |= {name: (kind | None, None) for name, kind in optional.items()}
    return create_model(title, __doc__=description, **columns)


def _verdicts() -> Any:
    required = {"scope": Literal["campaign", "node", "device"], "verdict": Verdict, "evidence": str}
    optional = dict.fromkeys(("node", "device", "model", "uuid", "serial", "pci"), str) | {"score": float}
    return _row("Verdict", "The verdict on the campaign, a node or a device.", required, optional)


def _systems() -> Any:
    host, gpu = ({name: field.annotation for name, field in each.model_fields.items()} for each in (Host, Gpu))
    columns = {f"host_{name}" if name in gpu else name: kind for name, kind in host.items()} | gpu
    for name in ("name", "near_cores", "physical_cores", "cache", "image", "host_unknown"):
        del columns[name]
    columns |= {f"image_{name}": field.annotation for name, field in Image.model_fields.items()}
    columns |= dict.fromkeys(("device", "runtime", "cores", "environment", "unknown"), str) | {"price": float}
    description = "A device and its host. Further columns are label_NAME and the versions of the main packages."
    return _row("System", description, {"site": str, "node": str}, columns)


def schemas() -> dict[str, str]:
    tables = {"measurements": Measurement, "systems": _systems(), "verdicts": _verdicts()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | TypeAdapter(model).json_schema(), indent=1) + "\n"
        for name, model in ({"record": Record, "snapshot": Snapshot, "bundle": Manifest} | tables).items()
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text)
