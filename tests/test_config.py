import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.lab import CHECKOUT

from seatrial import workloads
from seatrial.campaign.load import PRESETS, load
from seatrial.campaign.schema import config_schema
from seatrial.campaign.suites import suites
from seatrial.model.base import InputError

CLEAN = """\
campaign: delivery
condition: 2.10
nodes:
  box:
    labels: {country: no, rack: 010}
workloads:
  nbody:
    bodies: [1e3, 2000]
    precision: [fp32, fp64]
    timeout: 10m
limits:
  - {workload: nbody, device: gpu, min: 3 T interactions/s}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path.relative_to(tmp_path))

    return read


def test_lists_sweep_and_text_stays_text(read):
    campaign = read(CLEAN)
    swept = [(point.options.bodies, point.options.precision, point.handling.timeout) for point in campaign.points]
    assert swept == [(1000, "fp32", 600), (1000, "fp64", 600), (2000, "fp32", 600), (2000, "fp64", 600)]
    assert campaign.config.condition == "2.10"
    assert campaign.nodes["box"].labels == {"country": "no", "rack": "010"}
    assert campaign.bounds[0].low == 3000


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        re.sub(r"(?m)^( +)", lambda indent: "\t" * (len(indent[0]) // 2), CLEAN),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace(": ", ":\t").replace(", ", ",\t").replace("- ", "-\t").replace("\n", "\t# why\n"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("fp64", "FP64").replace("gpu", "GPU"),
        "---\n" + CLEAN.rstrip(),
    ],
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(read, saved):
    campaign, clean = read(saved), read(CLEAN)
    assert (campaign.points, campaign.bounds, campaign.nodes) == (clean.points, clean.bounds, clean.nodes)


def test_anchors_merges_and_short_forms(read):
    campaign = read("workloads:\n  nbody:\n    - &a {bodies: 10, variant: soa}\n    - {<<: *a, bodies: auto}\n")
    assert [(point.options.bodies, point.options.variant) for point in campaign.points] == [(10, "soa"), (None, "soa")]
    assert read("workloads: [nbody, burn]").workloads == ["nbody", "burn"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "bodies:",
            "bodys:",
            "config.yaml:8: workloads.nbody.bodys: there is no option 'bodys'. Did you mean 'bodies'?",
        ),
        ("timeout:", "timeuot:", ":10: workloads.nbody.timeuot: there is no option 'timeuot'. Did you mean 'timeout'?"),
        ("workloads:", "worklaods:", ":6: worklaods: there is no option 'worklaods'. Did you mean 'workloads'?"),
        ("labels:", "lables:", ":5: nodes.box.lables: there is no option 'lables'. Did you mean 'labels'?"),
        ("  nbody:", "  nbdy:", ":7: workloads.nbdy: There is no workload 'nbdy'. Did you mean 'nbody'?"),
        ("    timeout: 10m", "    bodies: 5", ":10: 'bodies' is given twice, first on line 8."),
        ("fp64", "fp46", ":9: workloads.nbody.precision: 'fp46' is not a choice. Did you mean"),
        ("10m", "soon", ":10: workloads.nbody.timeout: 'soon' is not a duration. Write it like"),
        ("[1e3, 2000]", "[]", ":8: workloads.nbody.bodies: an empty list would measure nothing"),
        ("[1e3, 2000]", "[1e3, 2000", ":9: this is not valid YAML"),
        ("[1e3, 2000]", "[100,000]", ":8: workloads.nbody.bodies:"),
        ("delivery", "../up", ":1: campaign: '../up' cannot be a name"),
        ("delivery", "store", ":1: campaign: the results folder uses 'store' itself"),
        ("  box:", "  -box:", ":4: nodes.-box: '-box' cannot be a name"),
        ("  box:", "  other: {}\n  box:", "would both be this machine"),
        ("workload: nbody", "workload: burn", ":12: limits.workload: this limit matches nothing"),
        ("device: gpu", "device: gpu0", ":12: limits.device: 'gpu0' is not a device. Did you mean 'gpu:0'?"),
        ("device: gpu", "device:gpu", "Put a space after the colon"),
        ("3 T interactions/s", "45 TFLOP/s", ":12: limits.min: '45 TFLOP/s' cannot be compared with a result in G"),
        (", min: 3 T interactions/s", "", "a limit needs `min` or `max`"),
        (CLEAN, "", "config.yaml: the config is empty"),
        (CLEAN, "just words", "config.yaml: expected settings of the form"),
        (CLEAN, "a: &a [*a]", "an alias contains itself"),
        ("delivery", '"C:\\UFFFFFFFF"', "Use single quotes"),
        ("10m", '"\\ud800"', ":10: a backslash"),
        (CLEAN, "\0", "control characters"),
        (CLEAN, "#" * 2**21, "at most 1,048,576 characters"),
    ],
    ids=lambda text: text[:20].replace("\0", "NUL"),
)
def test_a_mistake_gets_its_place_its_cause_and_a_suggestion(read, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(CLEAN.replace(old, new))


def test_what_would_expand_without_end_is_refused(read):
    many = list(range(2, 1002))
    with pytest.raises(InputError, match="this makes 1,000,000,000 jobs, and the limit is 100,000"):
        read(f"workloads: {{burn: {{duration: {many}, period: {many}, memory: {many}}}}}")
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    with pytest.raises(InputError, match="expands to more than"):
        read(laughs)
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN.encode("utf-16"))


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text(":-[]{},&*!|>'\"#? \n\t~1a", max_size=4))
def test_no_slip_of_the_hand_gives_a_traceback(tmp_path_factory, at, cut, typed):
    path = tmp_path_factory.mktemp("slip") / "config.yaml"
    path.write_text(CLEAN[:at] + typed + CLEAN[at + cut :])
    try:
        outcome = load(path).source.name
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith(str(path))


def test_the_schema_is_current_accepts_the_shipped_configs_and_catches_a_misspelling(monkeypatch):
    schema = json.loads((CHECKOUT / "workflow/schemas/config.schema.json").read_text())
    # A new workload needs no change outside its folder, so one that the schema does not list yet is left out.
    listed = [name for name in workloads.names() if name in schema["properties"]["workloads"]["properties"]]
    with monkeypatch.context() as patch:
        patch.setattr(workloads, "names", lambda: listed)
        patch.setattr("seatrial.campaign.schema.suites", suites.__wrapped__)  # past its cache
        assert schema == config_schema(), "run `make schema`"
    for path in (*PRESETS.glob("*.yaml"), CHECKOUT / "config/config.yaml"):
        assert "every_node" in path.read_text() or load(path).points  # a partition is spelt out by Slurm
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(CLEAN.replace("bodies", "bodys")), schema)


@pytest.mark.parametrize("written", ["'0:\tBAD'", '"0:\tBAD"', "0\tBAD", "|-\n      0:\tBAD"])
def test_a_tab_within_a_value_stays_a_tab(read, written):
    metrics = "{speed: {pattern: 'took (.*)', unit: s}}"
    campaign = read(
        f"workloads:\n  mine:\n    command: x\n    success: OK\n    metrics: {metrics}\n    failure: {written}\n"
    )
    assert campaign.points[0].command.failure[0].endswith("\tBAD")


def test_a_limit_takes_no_sweep(read):
    with pytest.raises(InputError, match=r"config\.yaml:12: limits\.options: a limit takes one precision"):
        read(CLEAN.replace("device: gpu", "options: {precision: [fp32, fp64]}"))
