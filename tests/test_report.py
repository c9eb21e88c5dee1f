"""The page, in a real browser, and the tables beside it."""

import csv
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.browser import drive
from support.simulation import judged, nodes, publish

import seatrial
from seatrial.analysis import published
from seatrial.analysis.tables import write_csv
from seatrial.model.base import InputError
from seatrial.report import assets
from seatrial.report.page import write_page
from seatrial.report.results import trim

HOSTILE = "</script><img src=x onerror=alert(1)>\"'\\[bold]"
FLEET = {
    "devices": ["cpu", "gpu"],
    "nodes": nodes("a[01-23]", labels={"rack": "r1"}, price=9000) | nodes("b[1-2]", labels={"rack": HOSTILE}),
    "workloads": {"burn": None, "nbody": {"bodies": [4096, 65536], "together": True}},
    "condition": HOSTILE,
}


def uneven(node, device, job, repeat):
    if (node, device) == ("a03", "gpu:1"):
        return 0.85
    if (node, device) == ("a04", "gpu:0"):
        return "error" if job.workload == "burn" else [1] * 9 + [0.8]
    return 1


def fleet(results, seed):
    def card(node, index):
        return {"virtualisation": "passthrough", "serial": "=1+1"} if node[0] == "b" else {}

    return judged(results, FLEET, cards=2, speed=uneven, card=card, host=lambda node: {"cpu": HOSTILE}, seed=seed)


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    publish(fleet(results, seed=1))
    return publish(fleet(results, seed=2), page=True)


@pytest.fixture(scope="module")
def browsed(version, tmp_path_factory):
    script = """
    const map = () => seen(".map td.node");
    const labels = () => seen("section[data-workload=nbody] .chart svg .mark-text text").join("|");
    answer.sections = seen("section > h2");
    answer.marks = all("figure").map((each) => each.querySelectorAll("canvas, svg .role-mark > *").length);
    const links = all("section[data-workload=burn] .vega-actions a");
    for (const link of links) link.dispatchEvent(new MouseEvent("mousedown"));
    while (links.some((link) => link.getAttribute("href") === "#")) await pause();
    answer.exports = links.map((link) => [link.download.slice(-3), link.href.slice(0, 5)]);
    answer.opening = seen("header, .notes li");
    answer.markdown = document.querySelector(".download").href;
    answer.first = map();
    document.querySelector(".map .more").click();
    await ready();
    answer.every = map();

    await set("show", "workload=nbody, node=a04, node=b1");
    answer.chosen = [map(), seen("section > h2")];
    await set("hide", "rack=r1");
    answer.hidden = [map(), labels(), seen("header, .notes li")];
    const bar = all("section[data-workload=nbody] .mark-rect path")[0];
    bar.dispatchEvent(new MouseEvent("mousemove", { bubbles: true }));
    bar.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
    await pause();
    answer.tooltip = document.getElementById("vg-tooltip-element")?.textContent;

    await set("hide", "at once, cpu, gpu:1");
    await set("show", "node=a04, bodies=65536");
    all("details.group").forEach((each) => (each.open = true));
    const figures = () => all("section[data-workload=nbody] tr[data-node]:not([hidden])")[0].innerText;
    answer.whole = [labels(), figures(), seen("h1")];
    await set("trim", true);
    answer.trimmed = [labels(), figures(), seen("h1"), seen("#state")];
    await set("hide", "");
    await set("show", "node=a04");
    answer.missing = seen("section[data-workload=burn] .chart svg .mark-text text");
    answer.images = all("img").length;
    """
    return drive(version / "report.html", script, tmp_path_factory.mktemp("browser"))


def test_every_section_and_chart_is_drawn_offline(browsed):
    assert browsed["sections"] == [
        *("Fleet", "CPU against GPU", "burn", "nbody", "Overhead", "Scaling", "Over time", "Per watt", "Per price"),
        *("Systems", "History", "Verdicts", "Provenance"),
    ]
    assert len(browsed["marks"]) > 15
    assert all(browsed["marks"])
    assert browsed["exports"] == [["svg", "blob:"], ["png", "data:"]]


def test_it_opens_with_the_verdict_and_one_sentence_for_a_slow_card(browsed):
    header, slow, broken, *_ = browsed["opening"]
    assert "Of 25 nodes, 1 failed, 1 could not be fully tested and 23 passed." in header
    assert "a03 gpu:1 (0000:01:00.0): slow in 5 results" in slow
    assert "a04 gpu:0" in broken
    assert "simulated trouble" in broken
    assert browsed["first"][:2] == ["a03", "a04"]
    assert (len(browsed["first"]), len(browsed["every"])) == (12, 25)


def test_filters_show_and_hide_by_node_label_workload_and_text_but_never_the_verdict(browsed):
    shown, sections = browsed["chosen"]
    assert sorted(shown) == ["a04", "b1"]
    assert "nbody" in sections
    assert "burn" not in sections
    shown, labels, opening = browsed["hidden"]
    assert (shown, "b1 gpu:0" in labels, "a04" in labels) == (["b1"], True, False)
    assert opening == browsed["opening"]
    assert [label for label in browsed["whole"][0].split("|") if "a04" in label] == ["bodies=65536 · a04 gpu:0"]


def test_leaving_out_outlying_samples_is_visible_and_changes_no_verdict(browsed):
    (labels, line, verdict), (trimmed_labels, trimmed_line, trimmed_verdict, state) = (
        browsed["whole"],
        browsed["trimmed"],
    )
    assert all("10 samples" in each for each in (labels, line))
    assert all("9 samples" in each for each in (trimmed_labels, trimmed_line))
    assert "Outlying samples are left out" in state[0]
    assert verdict == trimmed_verdict == ["trial Fail"]
    assert trim([10, 10.1, 9.9, 10, 5]) == [10, 10.1, 9.9, 10]
    assert trim([10, 10, 10, 10, 10.01]) is trim([10, 10, 5]) is None


def test_a_card_without_a_result_keeps_its_place_in_the_chart(browsed):
    assert {"a04 gpu:0", "error"} <= set(browsed["missing"])


def test_markup_stays_text_in_the_page_its_tooltips_and_the_markdown(browsed):
    assert HOSTILE in browsed["opening"][0]
    assert HOSTILE in browsed["tooltip"]
    assert browsed["images"] == 0
    markdown = unquote(browsed["markdown"].partition(",")[2])
    assert markdown.startswith("# trial: Fail\n")
    assert r"| \</script\>\<img src=x" in markdown
    assert "<img" not in markdown.replace(r"\<", "")


def test_a_page_has_only_what_there_is_data_for_and_the_same_bytes_in_any_process(tmp_path):
    script = (
        "import sys; from pathlib import Path; from support import simulation as s; import datetime as d;"
        "s.NOW = d.datetime(2020, 1, 1, tzinfo=d.UTC);"
        "config = {'nodes': s.nodes('box'), 'workloads': ['lj', 'nbody']};"
        "s.write_page(s.judged(Path(sys.argv[1]).parent, config, sensors=False), Path(sys.argv[1]))"
    )
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run([sys.executable, "-c", script, tmp_path / seed], env=environment, check=True)
    page = (tmp_path / "1").read_text()
    assert page == (tmp_path / "2").read_text()
    titles = [part.partition("<")[0] for part in page.partition("</main>")[0].split("<h2>")[1:]]
    assert titles == ["Fleet", "lj", "nbody", "Systems", "Verdicts", "Provenance"]
    assert "Against reference" not in page


def test_a_campaign_with_nothing_measured_still_gets_its_tables_and_page(tmp_path):
    folder = publish(judged(tmp_path, {"workloads": "nbody", "nodes": nodes("box")}, cards=0), page=True)
    assert "asked for, but there is only cpu" in (folder / "report.html").read_text()
    assert (len(seatrial.load(folder).measurements), published.read(folder).measurements) == (0, [])


def test_the_page_leaves_out_variables_which_may_hold_secrets(tmp_path):
    config = {"workloads": "lj", "environment": {"A": "hush-1"}, "nodes": nodes("box", environment={"B": "hush-2"})}
    write_page(judged(tmp_path, config), tmp_path / "page.html")
    assert "hush-" not in (tmp_path / "page.html").read_text()


def test_load_gives_frames_with_text_as_it_was_and_csv_keeps_formulas_inert(version):
    with (version / "systems.csv").open() as file:
        assert {row["serial"] for row in csv.DictReader(file)} == {"", "'=1+1"}
    measurements, systems, verdicts = seatrial.load(version.parents[1])
    assert set(systems.serial.dropna()) == {"=1+1"}
    assert set(systems.driver.dropna()) == {"580.10"}
    assert systems.price.sum() == 23 * 3 * 9000
    assert list(verdicts.query("scope == 'device' and verdict == 'fail'").node) == ["a03"]
    row = measurements.query("headline and scope == 'device'").iloc[0]
    assert (row.repeat_values.tolist(), row.sample_values[0].mean()) == ([row.value], pytest.approx(row.value))
    with pytest.raises(InputError, match="no published version"):
        seatrial.load(version / "nowhere")


@given(st.text("=+-@' \ta,\"\n"))
def test_any_text_comes_back_from_csv_and_none_starts_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_csv([{"a": text, "b": 1}], path, ["a", "b"])
    assert published.read_csv(path) == [{"a": text, "b": "1"}]
    with path.open(newline="") as file:
        assert not next(csv.DictReader(file))["a"].lstrip().startswith(tuple("=+-@"))


def test_the_chart_cache_survives_races_damage_and_a_home_that_cannot_be_written(tmp_path, monkeypatch):
    made, calls = assets.Assets("x" * 10**6, {}), []
    monkeypatch.setattr(assets, "_make", lambda: calls.append(1) or made)
    monkeypatch.setenv("SEATRIAL_CACHE", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: assets.assets(), range(8))) == [made] * 8
    (kept,) = (tmp_path / "charts").iterdir()
    calls.clear()
    assert (assets.assets(), calls) == (made, [])
    kept.write_text(kept.read_text()[:1000])
    assert assets.assets() == made
    monkeypatch.setenv("SEATRIAL_CACHE", str(kept / "under a file"))
    assert (assets.assets(), calls) == (made, [1, 1])
