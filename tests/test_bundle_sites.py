"""Two sites with the real commands, and what a bundle gives away."""

import hashlib
import json
import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.lab import Lab, card
from support.own import entry
from support.simulation import nodes
from support.sites import NBODY, everything_in, publish, readable, seatrial

from seatrial.campaign.plan import lose
from seatrial.exchange import scrub

HOST, USER, SECRET = "zanzibar7", "wilhelmina", "hunter2-s3cr3t"


def site_in(root, name):
    (root / name).mkdir()
    lab = Lab(root / name)
    lab.environment |= {"XDG_CONFIG_HOME": str(lab.root / "settings")}
    return lab


def found_in(bundle, words):
    return {(name, word) for name, text in readable(bundle).items() for word in words if word.lower() in text.lower()}


def test_two_sites_run_send_compare_and_reproduce_with_nothing_private_leaving(tmp_path, monkeypatch):
    north, south = site_in(tmp_path, USER), site_in(tmp_path, "south")
    (north.site / "sitecustomize.py").write_text(f"import platform\nplatform.node = lambda: '{HOST}.lab.example'\n")
    north.environment |= {"HOME": str(north.root), "USER": USER, "LOGNAME": USER, "TOY_X": SECRET, "NCCL_X": SECRET}
    north.fit_cards([card(0, serial="1650123456789")])
    (north.folder / "mine.txt").write_text("some input")
    workloads = {"toy": {"size": 7, "file": str(north.folder / "mine.txt")}}
    north.configure(workloads, site="north", nodes={}, environment={"API_TOKEN": SECRET})
    assert north.json("run")["measured"] == 2
    private = (HOST, USER, SECRET, str(north.root), "1650123456789", "GPU-00000000", "lab.example")
    stored = json.dumps(north.records())
    assert all(word in stored for word in private if USER not in word)
    assert str(north.root) in (north.results / "trial/latest/manifest.json").read_text()

    monkeypatch.setenv("XDG_CONFIG_HOME", north.environment["XDG_CONFIG_HOME"])
    public = seatrial("bundle", "keygen", "--json").json["public_key"]
    made = north.json("bundle", "create")
    bundle = north.folder / made["bundle"]
    assert north.json("bundle", "create", "-o", "again.zip")["sha256"] == made["sha256"]
    assert found_in(bundle, (*private, *(record["key"] for record in north.records()))) == set()
    assert {name for name in readable(bundle) if re.fullmatch(r"code/\w+\.py", name)} == {"code/toy.py"}

    # The toy is not installed in this process, and its results are added all the same.
    monkeypatch.setenv("XDG_CONFIG_HOME", south.environment["XDG_CONFIG_HOME"])
    monkeypatch.chdir(south.folder)
    assert seatrial("bundle", "verify", bundle, "--json", code=3).json["signature"] == "unknown"
    seatrial("bundle", "trust", public, "north")
    assert seatrial("bundle", "verify", bundle, "--json").json["signature"] == "trusted"
    assert seatrial("bundle", "add", bundle, "--json").json["added"] == 2
    theirs = everything_in(south.results / "sites")

    assert south.json("init", "--from", bundle, "--site", "south")["differences"] == []
    ran = south.json("run")
    assert (ran["measured"], ran["reused"], ran["verdict"]) == (1, 0, "pass")
    assert {row["site"] for row in south.table("measurements")} == {"south"}
    assert south.records()[0]["options"] == north.records()[0]["options"]
    assert everything_in(south.results / "sites") == theirs
    compared = seatrial("compare", "site=north", "trial", "--margin", "90%", "--json").json
    assert len(compared["comparisons"]) == 1


@pytest.fixture
def troubled(tmp_path, monkeypatch):
    """Results whose errors and settings are full of what should stay at home."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.setenv("USER", USER)
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    monkeypatch.chdir(tmp_path)
    reason = (
        f'File "/home/{USER}/my work/x.py" on {HOST}a: {USER} gave {SECRET} to 10.20.30.40 and store.intra.example; '
        "in use by process 77 (/opt/qwerty/train.py --lr 3); card 1650999; out of memory"
    )

    def spoil(record):
        spoilt = [each.model_copy(update={"reason": reason, "fault": True}) for each in record.participants]
        return record.model_copy(update={"reason": reason, "participants": tuple(spoilt)}) if record.reason else record

    settings = {
        "host": "jumper@door[1-3]",
        "address": "fabric[1-3]",
        "python": "/opt/ours/bin/python",
        "price": 31337.5,
    }
    config = {
        "nodes": nodes("rackx[1-3]", **settings, labels={"near": "rackx2"}, environment={"LICENCE": "server-seven"})
        | {"queued": {"via": "slurm", "account": "grant4711"}},
        "workloads": {"nbody": {"bodies": 4096, "nodes": "rackx[1-3],queued"}},
        "limits": [{"workload": "nbody", "node": "rackx3", "device": "GPU-feedf00d", "min": 1}],
        "image": {"base": "hub.intra.example/python"},
    }
    uuid = "GPU-feedf00d-1111-2222-3333-44445555666{}".format
    run = partial(
        publish,
        tmp_path / "results",
        config,
        edit=spoil,
        replan=lambda plan: lose(plan, "ssh: bastion9 refused gatekeeper") if plan.node == "rackx2" else plan,
        speed=lambda node, *_: "error" if node == "rackx1" else 1,
        host=lambda node: {"hostname": f"{HOST}{'abcd'[-int(node == 'queued') or int(node[-1]) - 1]}"},
        card=lambda node, _: {"serial": "1650999", **dict.fromkeys(("uuid", "card_uuid"), uuid(ord(node[-1]) % 10))},
    )
    run()
    seatrial("waive", "rackx1/gpu:0", "--reason", f"{USER} reseated it in rackx1")
    run()
    seatrial("bundle", "keygen")


NAMES = ("rackx", HOST, "feedf00d", "1650999")
NEVER = (USER, SECRET, "10.20.30.40", "qwerty", "jumper", "door1", "fabric1", "/opt/ours", "server-seven", "grant4711")


def test_error_texts_and_settings_give_nothing_away(troubled):
    made = seatrial("bundle", "create", "--json").json
    assert made["verdict"] == "incomplete"
    assert found_in(made["bundle"], (*NAMES, *NEVER, "bastion9", "gatekeeper", "intra.example", "31337.5")) == set()
    assert ("report.html", "out of memory") in found_in(made["bundle"], ["out of memory"])
    assert "Waived because: [withheld] reseated it in node-" in readable(made["bundle"])["verdicts.csv"]

    seatrial("bundle", "create", "--keep-names", "--keep-prices", "-o", "open.zip")
    assert {word for _, word in found_in("open.zip", (*NAMES, *NEVER, "31337.5"))} == {*NAMES, "31337.5"}


def test_an_input_file_with_a_name_in_it_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        "Tuned for GPU01",
        "",
        "out",
        "6",
        "1",
        "300",
        "1",
        "32",
        "0",
        "1",
        "1",
        "1",
        "16",
        *"1214121211112",
        *"90018",
    ]
    (tmp_path / "HPL.dat").write_text("\n".join(lines))
    publish(tmp_path, {"nodes": nodes("gpu01"), "workloads": {"hpl": {"dat": "HPL.dat"}}})
    warnings = seatrial("bundle", "create", "--unsigned", "--results", ".", "--json").json["warnings"]
    assert sum(each.startswith("inputs/dat-") and "has a host's or user's name" in each for each in warnings) == 1


def test_pseudonyms_last_for_one_sender_and_cannot_be_guessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def pseudonyms(results, key):
        seatrial("bundle", "create", "--results", results, "--key", key, "-o", "b.zip")
        return [each["node"] for each in json.loads(readable("b.zip")["snapshot.json"])["nodes"]]

    for name, bodies in (("a", 512), ("b", 1024)):
        seatrial("bundle", "keygen", "--key", f"{name}.key")
        publish(tmp_path / name, {"nodes": nodes("gpu01"), "workloads": {"nbody": {"bodies": bodies}}})
    first = pseudonyms("a", "a.key")
    assert first == pseudonyms("b", "a.key") != pseudonyms("a", "b.key")
    assert first[0].removeprefix("node-") not in hashlib.sha256(b"gpu01").hexdigest()


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("no room in /scratch/ab12/run: errno 28", "no room in [path]: errno 28"),
        ("~/x.sif and '/data/my files/y'", "[path] and '[path]'"),
        ("ab12@login refused", "[address] refused"),
        ("to fe80::1 or 2001:db8:0:1:2:3:4:5 at https://a/b?c", "to [address] or [address] at [address]"),
        ("LM_LICENSE=27000 is wrong", "LM_LICENSE=[withheld] is wrong"),
        ("GPU01-ib and gpu01.log, not gpu010", "node-1-ib and node-1.log, not gpu010"),
        ("GPU-0123abcd-aaaa fell off", "card fell off"),
        *(
            (same, same)
            for same in (
                "rate 45.1 GFLOP/s is below 1,000 G interactions/s, at 12:30:45 on 0000:8a:00.0",
                "driver 580.65.06, VBIOS 96.00.74.00.01; /sys/class/dmi/id/board_name: no such file",
            )
        ),
    ],
)
def test_what_is_taken_out_of_a_text_and_what_is_not(text, scrubbed):
    assert scrub.scrubber([], {"gpu01": "node-1"}, lambda uuid: "card", False)(text) == scrubbed


@given(
    name=st.from_regex(r"q[a-z0-9]{2,6}([.-][a-z0-9]{1,4}){0,3}", fullmatch=True),
    around=st.text(" :/(-_.\n'", max_size=3),
)
def test_a_name_goes_wherever_it_stands(name, around):
    assert "q" not in scrub.renamer({name: "X"})(f"on {around}{name.upper()}{around} and {name}").lower()


def test_a_fault_from_another_config_travels_without_its_words(tmp_path):
    north, south = site_in(tmp_path, "north"), site_in(tmp_path, "south")
    mine = entry("echo WRONG {password} $LICENCE", password="opensesame")
    north.configure({"mine": mine}, campaign="private", site="north", environment={"LICENCE": "hunter2hunter2"})
    north.seatrial("run", code=1)
    north.configure({"toy": None}, site="north")
    north.seatrial("run", code=1)
    for campaign in ("trial", "private"):
        north.seatrial("bundle", "create", campaign, "--unsigned", "-o", bundle := tmp_path / f"{campaign}.zip")
        assert not found_in(bundle, ("opensesame", "hunter2"))
        assert south.json("bundle", "add", bundle, "--untrusted")["verdict"] == "fail"
    south.seatrial("export", "sites/north/private", "-o", "whole.json")
    assert [set(each["options"]) for each in json.loads((south.folder / "whole.json").read_text())] == [
        {"password", "command"}
    ]


def test_a_later_failure_of_another_configs_command_is_not_quoted(lab):
    for campaign, success, code in (("trial", "VALID", 0), ("private", "hunter2hunter2", 1), ("trial", "VALID", 1)):
        lab.configure({"mine": entry(health=True, success=success)}, campaign=campaign)
        lab.seatrial("run", code=code)
    lab.seatrial("bundle", "create", "trial", "--unsigned", "-o", "b.zip")
    assert not found_in(lab.folder / "b.zip", ["hunter2"])


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (r"see C:\Users\J Smith\rma.docx, or \\fs01\rma today", "see [path], or [path] today"),
        (r'"D:\my notes" and a: b', '"[path]" and a: b'),
        ("hpcnode17ib0, HPCNODE17b, hpcnode170, n1a2b3 and n1", "Xib0, Xb, hpcnode170, n1a2b3 and Y"),
    ],
)
def test_windows_paths_and_names_with_a_suffix_are_taken_out(text, left):
    assert scrub.scrubber([], {"hpcnode17": "X", "n1": "Y"}, str, keep_domains=False)(text) == left


def test_a_labels_name_is_a_text_too(tmp_path):
    publish(tmp_path, NBODY | {"nodes": nodes("hpcnode17", labels={"hpcnode17-bmc": "up"})})
    seatrial("bundle", "create", "--unsigned", "--results", tmp_path, "-o", tmp_path / "b.zip")
    assert not found_in(tmp_path / "b.zip", ["hpcnode17"])
