"""A site's own commands in bundles: what travels, what compares, and what runs at the receiver's."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.own import entry
from support.sites import NBODY, bundle_of, edited, members, publish, readable, resigned, seatrial

from seatrial.analysis import published
from seatrial.campaign import load
from seatrial.exchange import scrub


@pytest.fixture
def sent(north, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/small.in").write_text("N=5")
    mine = entry("/opt/vendor/bench -n {n} <in", n=[1, 2], files={"in": "small.in"}, runs_on="each_gpu")
    return bundle_of(north, tmp_path, {"workloads": {"mine": mine}, "limits": [{"workload": "mine", "min": 1}]}), mine


def test_a_command_arrives_marked_and_compares_only_with_the_same_command(sent, south):
    bundle, mine = sent
    added = seatrial("bundle", "add", bundle, "--json").json
    assert [row.self_checked for row in published.read(Path(added["version"])).measurements] == [True] * 4
    assert "Checked by itself: mine" in Path(added["version"], "report.html").read_text()

    for data, change, pairs in (("N=5", {}, 2), ("N=6", {}, 0), ("N=5", {"command": "bench -m {n}"}, 0)):
        (south / "small.in").write_text(data)
        publish(south, NBODY | {"site": "south", "workloads": {"mine": mine | change}})
        said = seatrial("compare", "site=north", "trial", "--margin", "50%", "--json", code=0 if pairs else 3)
        assert len(said.json["comparisons"]) == pairs


def test_a_senders_command_is_shown_and_never_taken_over_unasked(sent, north, south, tmp_path):
    bundle, config = sent[0], south.with_name("config.yaml")
    said = seatrial("init", "--from", bundle, code=2).text
    assert "workloads.mine.command: [path] -n {n} <in" in said
    assert "--approve" in said
    assert not list(south.parent.iterdir())

    def with_workloads(**workloads):
        files = edited(members(bundle), "snapshot.json", lambda taken: taken["config"]["workloads"].update(workloads))
        return resigned(tmp_path / "mixed.zip", files, north.key)

    mixed = with_workloads(nbody=None, hpl=entry("theirs"))
    assert "Left out: the command hpl" in seatrial("init", "--from", mixed).text
    assert load.load(config).workloads == ["nbody"]
    config.unlink()
    assert "a name of its own" in seatrial("init", "--from", with_workloads(hpl=[entry("theirs")]), code=2).text
    reading = with_workloads(mine=entry(files=[str(north.key)]))
    assert "not among its inputs" in seatrial("init", "--from", reading, "--approve", code=2).text
    assert not config.exists()

    assert "Fill in what stands in [brackets]" in seatrial("init", "--from", bundle, "--approve").text
    campaign = load.load(config)
    assert (len(campaign.points), len(campaign.bounds)) == (2, 1)
    assert campaign.points[0].command.files["in"].read_text() == "N=5"


def test_a_commands_secrets_paths_and_image_stay_at_home(north, tmp_path):
    text = "LM_SERVER=keyhost3 /opt/quince/run --token hunter22 -p {password} --log=/data/quince >/dev/null"
    mine = entry(text, password="opensesame", image="quince.sif", programs="/opt/quince/lib.so", runs_on="each_gpu")

    def probed(plan):
        code = plan.system.code | {"program//opt/quince/run": "1", f"image/{tmp_path}/quince.sif": "2"}
        return replace(plan, system=plan.system.model_copy(update={"code": code}))

    def leaky(record):
        reason = "it ended with exit code 1, after 'refused: quince'"
        parts = tuple(each.model_copy(update={"reason": reason}) for each in record.participants)
        conditions = record.conditions | {"n1/program//opt/quince/run": "1"}
        return record.model_copy(update={"reason": reason, "participants": parts, "conditions": conditions})

    config = NBODY | {"workloads": {"mine": mine}}
    version = publish(tmp_path / "own", config, edit=leaky, replan=probed, speed=lambda *_: "error")
    identity = published.read(version).measurements[0].options.rpartition("=")[2]
    said = seatrial("bundle", "create", "--results", tmp_path / "own", "--key", north.key, "-o", "b.zip").text
    assert "travels as: LM_SERVER=[withheld] [path] --token [withheld] -p {password} --log=[path] >/dev/null" in said
    private = ("keyhost3", "quince", "hunter22", "opensesame", identity)
    assert not [(name, word) for name, content in readable("b.zip").items() for word in private if word in content]


@pytest.mark.parametrize(
    "command",
    [
        "OMP_NUM_THREADS=1 mpirun --allow-run-as-root -np $SEATRIAL_GPUS ./xhpl 2>/dev/null",
        'cd "$HPL"/bin && ${MPI}/run ../x | sed s/a/b/',
        "API_TOKEN=$MINE /usr/bin/env bench --key-size {bits}",
    ],
)
def test_a_command_that_gives_nothing_away_travels_as_it_is(command):
    assert scrub.scrubber(scrub.credentials({"command": command}), {}, str, False, scrub.SHELL)(command) == command


def test_results_whose_options_are_withheld_stay_apart(north, south, tmp_path):
    mine = entry("{build}", build=["/opt/fast/bench", "/opt/slow/bench"], runs_on="each_gpu")
    added = seatrial("bundle", "add", bundle_of(north, tmp_path, {"workloads": {"mine": mine}}), "--json").json
    options = {row.options for row in published.read(Path(added["version"])).measurements}
    assert [each.startswith("build=[path]") for each in options] == [True, True]
