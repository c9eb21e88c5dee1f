"""Exports, and Phoronix's XML there and back."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from support.logs import composite
from support.simulation import nodes
from support.sites import everything_in, publish, seatrial

from seatrial.analysis import published
from seatrial.exchange import importing
from seatrial.model.record import Record


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    workloads = {"nbody": {"bodies": [512, 1024]}, "hpl": {"n": 4096}, "burn": None}
    return publish(
        tmp_path_factory.mktemp("results"),
        {"nodes": nodes("n[1-2]"), "workloads": workloads},
        cards=2,
        speed=lambda node, device, job, _: "failed" if (node, job.options.get("bodies")) == ("n2", 512) else 1,
    )


def export(version, path, *options):
    seatrial("export", version, "-o", path, *options)
    return path


def test_phoronix_round_trips_values_samples_and_failures(version, tmp_path):
    def summary(folder):
        rows = (row for row in published.read(folder).measurements if row.scope != "sum")
        return {(row.node, row.device, row.problem): (row.status, row.value, row.sample_values) for row in rows}

    file = export(version, tmp_path / "composite.xml")
    seatrial("import", file, "--results", tmp_path, code=1)
    ours = summary(version)
    assert summary(tmp_path / "imports/imported/latest") == ours
    assert [status for status, *_ in ours.values()].count("failed") == 2
    root = ElementTree.parse(file).getroot()
    entries, systems = root.findall("Result/Data/Entry"), {each.findtext("Identifier") for each in root.iter("System")}
    assert len(entries) == len(ours) == 14
    assert {each.findtext("Identifier") for each in entries} == systems
    assert sum(not each.findtext("Value") for each in entries) == 2


def test_an_import_goes_back_out_as_phoronix_had_it(tmp_path):
    (tmp_path / "in.xml").write_text(composite("12.3", "12:13:12", Scale="Seconds", Proportion="LIB"))
    (before,) = seatrial("import", tmp_path / "in.xml", "--results", tmp_path, "--json").json
    file = export(tmp_path / "imports/imported", tmp_path / "out.xml")
    result = ElementTree.parse(file).find("Result")
    assert [result.findtext(name) for name in ("Identifier", "Proportion")] == ["pts/stream-1.3.4", "LIB"]
    (after,) = importing.records_of(importing.read_file(file))
    assert (after.metrics[0].value, after.metrics[0].samples) == (12.3, (12, 13, 12))
    assert (after.workload, after.options, after.source.checked) == (before["workload"], before["options"], False)


def test_tables_records_and_verdicts_open_in_their_own_tools(version, tmp_path):
    text, columns = (
        pd.read_csv(export(version, tmp_path / "a.csv")),
        pd.read_parquet(export(version, tmp_path / "a.parquet")),
    )
    assert text["value"].dropna().tolist() == pytest.approx(columns["value"].dropna().tolist())
    records = list(map(Record.model_validate, json.loads(export(version, tmp_path / "a.json").read_text())))
    assert {each.key for each in records} == set(text["key"])
    suites = ElementTree.parse(export(version, tmp_path / "a.xml", "--format", "junit")).getroot()
    assert (suites.tag, suites.get("failures")) == ("testsuites", "4")


def test_an_export_says_what_it_lacks(version, tmp_path):
    assert "--format" in seatrial("export", version, code=2).text
    assert "no campaigns" in seatrial("export", "-f", "csv", "--results", tmp_path, code=2).text
    assert "never change" in seatrial("export", version, "-o", version / "measurements.csv", code=2).text


@pytest.mark.parametrize("place", ["latest/verdicts.csv", "v0001/new.csv", "new.csv"])
def test_nothing_is_written_among_the_versions_or_records(version, place):
    results, before = version.parents[1], everything_in(version.parents[1])
    for target in (version.parent / place, next(results.glob("store/*/0001.json"))):
        for command in (("export", "-f", "csv", "-o"), ("compare", version, version, "--page")):
            assert "never change" in seatrial(*command, target, "--results", results, code=2).text
    assert everything_in(results) == before
