"""The config's JSON Schema, for editors. `python -m seatrial.campaign.schema` prints it."""

import json
from typing import Any

from seatrial import workloads
from seatrial.campaign.commands import Entry
from seatrial.campaign.config import Config, Handling
from seatrial.campaign.suites import suites


def _workload(name: str) -> dict[str, Any]:
    workload = workloads.load(name)
    options = {}
    for key, own in workload.options.model_json_schema()["properties"].items():
        one = {"anyOf": [own, {"const": "auto"}]} if own.get("default", "") is None else own
        options[key] = {"description": own.get("description", ""), "anyOf": [one, {"type": "array", "items": one}]}
    properties = options | Handling.model_json_schema()["properties"]
    sweep = {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
    return sweep | {"description": workload.summary, "type": ["object", "null", "array"], "items": {"type": "object"}}


def _command() -> dict[str, Any]:
    schema = Entry.model_json_schema()
    own = schema["properties"]
    own["metrics"]["additionalProperties"] = schema.pop("$defs")["Gauge"]
    for key, kinds in (("success", ()), ("failure", ()), ("programs", ()), ("files", ("object",))):
        own[key]["type"] = ["string", "array", *kinds]
    return schema | {"properties": own | Handling.model_json_schema()["properties"], "additionalProperties": True}


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    suite = Handling.model_json_schema() | {"type": ["object", "null"]}
    named = {name: _workload(name) for name in workloads.names()}
    named |= {name: suite | {"description": f"The suite of {', '.join(own)}."} for name, own in suites().items()}
    schema["properties"]["workloads"] = {
        "type": ["object", "array"],
        "items": {"enum": list(named)},
        "properties": named,
        "additionalProperties": {"if": {"type": "object", "required": ["command"]}, "then": _command()},
    }
    schema["properties"]["image"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/ImageSettings"}]}
    for end in ("min", "max"):
        schema["$defs"]["Limit"]["properties"][end] = {"type": ["number", "string"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


if __name__ == "__main__":
    print(json.dumps(config_schema(), indent=1))
