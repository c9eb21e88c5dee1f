"""However a results folder is damaged, a failure in it never turns into a pass, and the message names the file."""

import json
import shutil
from contextlib import closing

import pytest
from test_verdicts import NOW, Site

from seatrial.analysis import versions
from seatrial.campaign import pending, store
from seatrial.campaign.launch import unfinished
from seatrial.campaign.store import Store, Waiver
from seatrial.model.base import InputError, describe


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def move(name):
    def damage(path):
        (path.parent / name).parent.mkdir(exist_ok=True)
        path.rename(path.parent / name)

    return damage


def dangle(path):
    path.rename(path.with_name(".away"))
    path.symlink_to("unmounted")


DAMAGE = {
    "truncated": rewrite(lambda whole: whole[:200]),
    "empty": rewrite(lambda whole: b""),
    "zeroed": rewrite(lambda whole: bytes(len(whole))),
    "garbage": rewrite(lambda whole: whole[::-1] + b"\xff"),
    "other JSON": rewrite(lambda whole: b"[1]"),
    "half edited": rewrite(lambda whole: whole.replace(b'"failed"', b'"passed"')),
    "of another key": rewrite(lambda whole: whole.replace(b'"key":"', b'"key":"0')),
    "overwritten by the pass": lambda path: shutil.copy(path.with_name("0001.json"), path),
    "compressed": move("0002.json.gz"),
    "a conflicted copy": move("0002 (conflicted copy).json"),
    "renumbered": move("2.json"),
    "a level up": move("../0002.json"),
    "a level down": move("old/0002.json"),
    "under another key": move(f"../{'f' * 24}/0001.json"),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a dead link": dangle,
    "its folder a dead link": lambda path: dangle(path.parent),
    "the store a dead link": lambda path: dangle(path.parents[1]),
}


@pytest.fixture
def failure(tmp_path):
    """The file of a fault that followed a pass."""
    site = Site(tmp_path)
    site.measure()
    return store.record_file(tmp_path, site.measure(["failed", "passed"], fault=True).key, 2)


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_failure_is_refused_by_name(tmp_path, failure, kind):
    DAMAGE[kind](failure)
    with pytest.raises((InputError, OSError)) as refusal:
        Store(tmp_path)
    assert describe(refusal.value).startswith(str(tmp_path / "store"))


def test_a_failure_that_has_gone_from_between_passes_is_missed(tmp_path, failure):
    Site(tmp_path).measure()
    failure.unlink()
    with pytest.raises(InputError, match=r"0002\.json is missing"):
        Store(tmp_path)


def test_giving_up_a_record_brings_back_no_earlier_pass(tmp_path, failure):
    failure.rename(failure.with_suffix(".lost"))
    site = Site(tmp_path)
    assert site.judge().verdict == "incomplete"
    assert site.measure().attempt == 3
    assert Site(tmp_path).judge().verdict == "pass"


def test_what_file_managers_leave_is_passed_over(tmp_path, failure):
    for folder in failure.parents[:2]:
        for name in (".DS_Store", "._0002.json", "Thumbs.db", "README", ".draft-0"):
            (folder / name).write_text("?")
    assert Site(tmp_path).judge().verdict == "fail"


def test_a_waiver_cannot_excuse_a_later_failure_of_the_same_number(tmp_path, failure):
    Store(tmp_path).waive(Waiver(device="GPU-0", attempts=[(failure.parent.name, 2)], reason="mended", waived_at=NOW))
    failure.unlink()
    with pytest.raises(InputError, match=r"waivers/0001\.json excuses .*0002\.json, which is missing"):
        Store(tmp_path)


@pytest.mark.parametrize("name", ["waivers/0001.json", "pending/a.json", "probes/trial/box.json"])
def test_other_damaged_files_are_named_with_their_remedy(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text('{"sch')
    with pytest.raises(InputError, match=f"{name} is damaged"):
        pending.recover(Store(tmp_path))
        store.last_probe(tmp_path, "trial", "box")


def test_a_stand_in_is_stored_once_and_only_when_its_run_is_gone(tmp_path):
    site = Site(tmp_path)
    site.measure()
    record = unfinished(site.plan.tasks[0].job, NOW, "killed")
    for expected in (1, 2):  # the second is of a run that died between storing its record and clearing up
        with closing(pending.StandIn(tmp_path, record)):
            pending.recover(site.store)
            assert len(site.store.attempts[record.key]) == expected
        pending.foresee(foreseen := Store(tmp_path))
        pending.recover(site.store)
        assert foreseen.attempts == Store(tmp_path).attempts
    assert [each.status for each in site.store.attempts[record.key]] == ["passed", "error"]


def test_an_interrupted_repeat_does_not_cost_the_finished_ones(tmp_path):
    site = Site(tmp_path, repeats=3)
    for statuses in (["passed"] * 2, ["passed"] * 2, ["error"] * 2):
        site.measure(statuses)
    assert site.judge().standings[0].due == 1
    site.measure()
    assert site.judge().verdict == "pass"


@pytest.mark.parametrize("name", ["verdicts.csv", "manifest.json"])
@pytest.mark.parametrize("content", [None, "", "[]", '{"identity": "same", "files": 1}'])
def test_a_damaged_version_is_not_reused(tmp_path, name, content):
    (draft := tmp_path / "draft").mkdir()
    (draft / "verdicts.csv").write_text("fail")
    version = versions.publish(tmp_path / "trial", draft, Site(tmp_path).judge(), "same")
    assert json.loads((version / "manifest.json").read_text())["files"].keys() == {"verdicts.csv"}
    assert versions.find(version.parent, "same") == version
    (version / name).unlink() if content is None else (version / name).write_text(content)
    assert versions.find(version.parent, "same") is None


@pytest.mark.parametrize("make", [lambda at: at.symlink_to("gone"), lambda at: at.mkdir(), lambda at: at.touch()])
def test_a_broken_latest_is_mended(tmp_path, make):
    (tmp_path / "v0001").mkdir()
    make(tmp_path / "latest")
    versions.point_latest_at(tmp_path / "v0001")
    assert (tmp_path / "latest").resolve() == tmp_path / "v0001"
