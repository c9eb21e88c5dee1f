"""The formats are binding. What is under frozen/ was written by the first release of each, and is never written again.

A change that these tests refuse needs a new format version, a reader for the old one, and new files beside these.
"""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from support.lab import CHECKOUT
from support.simulation import nodes
from support.sites import members, publish, seatrial

import seatrial as package
from seatrial.analysis import published
from seatrial.campaign import load, store
from seatrial.exchange import rebuild, snapshot
from seatrial.exchange.schemas import schemas
from seatrial.model.record import Record

FROZEN = Path(__file__).with_name("frozen") / "format-1"
NEWEST = FROZEN.with_name("format-2")
RATES = [("burn", "passed", 50_000), ("hpl", "passed", 45_000), ("nbody", "failed", None)]


def rates(version):
    return sorted((row.workload, row.status, row.value) for row in published.read(version).measurements)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_the_first_store_opens(tmp_path):
    results = shutil.copytree(FROZEN / "results", tmp_path / "results")
    opened = store.Store(results)
    assert sorted(each[-1].workload for each in opened.attempts.values()) == ["burn", "hpl", "nbody"]
    assert [opened.waiver_for(*failure).reason for failure in opened.failures()] == ["riser replaced"]
    assert store.last_probe(results, "trial", "n1").gpus[0].model == "Simulated S1"
    version = results / "trial/v0001"
    assert rates(version) == RATES
    assert rebuild.judgement_of(snapshot.load(version), results).verdict == "incomplete"
    seatrial("export", version, "-o", "out.xml")
    assert "<Value>45000.0</Value>" in (tmp_path / "out.xml").read_text()


def test_the_first_bundle_opens(tmp_path):
    bundle = (FROZEN / "bundle.zip", "--trust", FROZEN / "sender.pub")
    added = seatrial("bundle", "add", *bundle, "--json").json
    assert (added["signature"], added["site"], added["added"], added["verdict"]) == (
        "trusted",
        "north",
        3,
        "incomplete",
    )
    assert rates(Path(added["version"])) == RATES
    seatrial("init", "--from", *bundle)
    assert load.load(tmp_path / "config.yaml").workloads == ["burn", "hpl", "nbody"]


def test_the_second_store_and_bundle_open(tmp_path):
    def results(version):
        rows = published.read(version).measurements
        return [(row.workload, row.metric, round(row.value), row.self_checked) for row in rows]

    expected = [("burn", "rate", 50_000, False), ("mine", "time", 900, True)]
    assert results(NEWEST / "results/trial/v0001") == expected
    bundle = (NEWEST / "bundle.zip", "--trust", NEWEST / "sender.pub")
    added = seatrial("bundle", "add", *bundle, "--json").json
    assert (added["verdict"], results(Path(added["version"]))) == ("pass", expected)
    seatrial("init", "--from", *bundle, "--approve")
    assert load.load(tmp_path / "config.yaml").workloads == ["burn", "mine"]


def test_no_field_has_been_added_since_the_newest_version():
    records = ((Record, path) for path in NEWEST.glob("results/store/*/*.json"))
    for model, path in ((snapshot.Snapshot, NEWEST / "results/trial/v0001/snapshot.json"), *records):
        assert store.read(model, path).model_dump(mode="json") == json.loads(path.read_bytes())


def test_the_schemas_are_current():
    written = {path.name: path.read_text() for path in (CHECKOUT / "docs/schemas").iterdir()}
    assert written == schemas(), "run `python -m seatrial.exchange.schemas docs/schemas`"


def test_what_is_written_meets_its_schema(tmp_path):
    described = {name.partition(".")[0]: json.loads(text) for name, text in schemas().items()}
    version = publish(tmp_path / "results", {"nodes": nodes("n1", price=5), "workloads": ["nbody", "burn"]})
    seatrial("bundle", "create", "--unsigned", "-o", "new.zip")
    for bundle in ("new.zip", FROZEN / "bundle.zip"):
        documents = {name: content for name, content in members(bundle).items() if name.endswith(".json")}
        assert len(documents) > 2
        for name, content in documents.items():
            jsonschema.validate(json.loads(content), described["record" if "/" in name else name.removesuffix(".json")])
    for name, table in package.load(version)._asdict().items():
        assert set(table.columns) - set(described[name]["properties"]) <= {"python"}
        for row in json.loads(table.to_json(orient="records", date_format="iso")):
            jsonschema.validate(row, described[name])
