"""Bundles: what is caught, what is trusted, and what adding one does to the results."""

import json
import shutil
import stat
import zipfile
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.simulation import nodes
from support.sites import NBODY, bundle_of, edited, everything_in, members, publish, resigned, seatrial, zipped

from seatrial.analysis import published
from seatrial.campaign import store
from seatrial.campaign.plan import lose
from seatrial.exchange import archive, keys, rebuild, receive
from seatrial.model.base import InputError


def test_a_key_is_its_owners_alone_and_never_replaced(north, tmp_path):
    made = seatrial("bundle", "keygen", "--json").json
    key = tmp_path / "settings/seatrial/signing.key"
    assert (made["private_key"], stat.S_IMODE(key.stat().st_mode)) == (str(key), 0o600)
    before = key.read_bytes()
    assert "is there already" in seatrial("bundle", "keygen", code=2).text
    assert key.read_bytes() == before
    key.chmod(0o644)
    assert "chmod 600" in seatrial("bundle", "create", "--results", north.results, code=2).text
    assert "not a public" in seatrial("bundle", "trust", key, "me", code=2).text
    assert "Another key" in seatrial("bundle", "trust", made["public_key"], "north", code=2).text
    key.unlink()
    assert "bundle keygen" in seatrial("bundle", "create", "--results", north.results, code=2).text


def test_a_bundle_has_all_that_it_takes_to_read_and_repeat_it(north):
    assert north.files.keys() >= {
        *("bundle.json", "bundle.sig", "snapshot.json", "config.yaml", "report.html", "verdicts.csv", "systems.csv"),
        *("measurements.csv", "measurements.parquet", "requirements/node.txt", "containers/apptainer.def"),
        *("containers/Dockerfile", "code/seatrial/node/sampling.py", "code/seatrial/workloads/nbody/tuned.cu"),
    }


def test_a_past_version_gives_the_same_bytes_from_anywhere(north, tmp_path):
    shutil.copytree(north.results, tmp_path / "moved", symlinks=True)
    publish(tmp_path / "moved", NBODY | {"workloads": {"nbody": {"bodies": 8192}}})
    seatrial("bundle", "create", "trial/v0001", "--results", tmp_path / "moved", "--key", north.key, "-o", "again.zip")
    assert (tmp_path / "south/again.zip").read_bytes() == north.bundle.read_bytes()


def test_only_a_trusted_key_is_shown_as_trusted(north, south, tmp_path):
    assert seatrial("bundle", "verify", north.bundle, "--json").json["trusted_as"] == "north"
    forged = resigned(tmp_path / "forged.zip", north.files, north.stranger)
    seatrial("bundle", "create", "--results", north.results, "--unsigned", "-o", "plain.zip")
    for bundle, signature, word in ((forged, "unknown", "UNKNOWN"), ("plain.zip", "unsigned", "NOBODY")):
        said = seatrial("bundle", "verify", bundle, "--json", code=3).json
        assert (said["intact"], said["signature"], said["trusted_as"]) == (True, signature, None)
        shown = seatrial("bundle", "verify", bundle, code=3).text
        assert word in shown
        assert "trusted" not in shown.replace(str(bundle), "")
        assert "--untrusted" in seatrial("bundle", "add", bundle, code=3).text
        seatrial("init", "--from", bundle, code=3)
    assert not south.exists()
    seatrial("bundle", "verify", forged, "--trust", north.stranger.with_suffix(".pub"))
    seatrial("bundle", "add", "plain.zip", "--untrusted")
    assert json.loads((south / "sites/north/origin.json").read_text())["trust"] == "unsigned"


def test_every_member_is_covered(north, tmp_path):
    # One of each kind, and small, so that each can be tried in turn.
    files = {
        name: content[:2000] if "." in name and not name.endswith(".json") else content
        for name, content in north.files.items()
        if not name.startswith("code/") or name.endswith("job.py")
    }
    files = members(resigned(tmp_path / "small.zip", files, north.key))
    assert receive.verify(tmp_path / "small.zip").trust == "trusted"
    for name, content in files.items():
        rest = {other: each for other, each in files.items() if other != name}
        for tampered in (rest, rest | {name: content + b" "}, rest | {f"{name}.old": content}):
            with pytest.raises(archive.Damaged):
                receive.verify(zipped(tmp_path / "tampered.zip", tampered))


def test_tampering_is_caught_and_leaves_the_results_as_they_were(north, south, tmp_path):
    seatrial("bundle", "add", north.bundle)
    before, whole = everything_in(south), north.bundle.read_bytes()
    faster = edited(north.files, north.record, lambda record: record["metrics"][0].update(value=1e9))
    theirs = members(resigned(tmp_path / "theirs.zip", north.files, north.stranger))
    rehashed = members(resigned(tmp_path / "rehashed.zip", faster, north.key))
    for files, complaint in (
        (faster, "has been changed"),
        (north.files | {"records/extra.json": b"{}"}, "has been added"),
        ({name: each for name, each in north.files.items() if name != north.record}, "has been dropped"),
        ({name: each for name, each in north.files.items() if name != "bundle.sig"}, "signature has been removed"),
        (north.files | {"bundle.sig": theirs["bundle.sig"]}, "signature does not match"),
        (rehashed | {"bundle.sig": north.files["bundle.sig"]}, "signature does not match"),
        *((whole[:size], "cut short") for size in (2, 100, len(whole) // 2, len(whole) - 1)),
    ):
        path = tmp_path / "bad.zip"
        path.write_bytes(files) if isinstance(files, bytes) else zipped(path, files)
        assert seatrial("bundle", "verify", path, "--json", code=1).json["intact"] is False
        assert complaint in seatrial("bundle", "add", path, "--untrusted", code=1).text
    assert everything_in(south) == before


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path_factory, place, bit):
    files, path = {"a/b.txt": b"text" * 9}, tmp_path_factory.getbasetemp() / "flipped.zip"
    about = {"site": "s", "campaign": "c", "version": "v1", "seatrial": "1", "signer": None, "mark": "0" * 24}
    manifest = archive.Manifest(**about, kept=(), files={"a/b.txt": archive.sha256(files["a/b.txt"])})
    content = bytearray(archive.pack(manifest, files, None))
    content[int(place * len(content))] ^= 1 << bit
    path.write_bytes(content)
    try:
        found = archive.unpack(path)
    except InputError as error:
        found = str(error)
    assert found == (manifest, files) or "not intact" in found or "not a bundle" in found


def entry(name, **settings):
    made = zipfile.ZipInfo(name)
    for setting, value in settings.items():
        setattr(made, setting, value)
    return made


@pytest.mark.parametrize(
    ("member", "complaint"),
    [
        *((entry(name), "not a plain path") for name in ("../up", "/rooted", "a/../../up", "..\\up", "C:/x", "a\n")),
        (entry("link", external_attr=(stat.S_IFLNK | 0o777) << 16), "is a link"),
        (entry("packed", compress_type=zipfile.ZIP_BZIP2), "another way"),
    ],
)
def test_members_that_could_do_harm_are_refused(north, south, tmp_path, member, complaint):
    path = zipped(tmp_path / "bad.zip", {"bundle.json": north.files["bundle.json"], member: b"elsewhere"})
    assert complaint in seatrial("bundle", "add", path, code=1).text
    assert not south.exists()


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_second_member_of_one_name_is_refused(north, tmp_path):
    shutil.copy(north.bundle, tmp_path / "twice.zip")
    with zipfile.ZipFile(tmp_path / "twice.zip", "a") as twice:
        twice.writestr("config.yaml", north.files["config.yaml"])
    assert "two members" in seatrial("bundle", "verify", tmp_path / "twice.zip", code=1).text


@pytest.mark.parametrize(("declared", "complaint"), [(archive.LARGEST + 1, "more than 1 GiB"), (10, "corrupt")])
def test_a_member_expands_no_further_than_the_limit_or_its_own_word(tmp_path, declared, complaint):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("zeros", bytes(2**20))
        bomb.getinfo("zeros").file_size = declared
    assert complaint in seatrial("bundle", "verify", tmp_path / "bomb.zip", code=1).text


def test_a_newer_format_says_to_upgrade(north, south, tmp_path):
    newer = [resigned(tmp_path / "manifest.zip", north.files, north.key, schema=2, novelty=1)]
    for number, name in enumerate(("snapshot.json", north.record)):
        files = edited(north.files, name, lambda document: document.update(schema=3))
        newer.append(resigned(tmp_path / f"{number}.zip", files, north.key))
    for path in newer:
        assert "Upgrade" in seatrial("bundle", "add", path, code=2).text
    (tmp_path / "empty").touch()
    assert "empty is not a bundle" in seatrial("bundle", "verify", tmp_path / "empty", code=2).text
    assert not south.exists()


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("record", lambda record: record["participants"][0].update(check=None)),
        ("record", lambda record: record.update(metrics=[])),
        ("record", lambda record: record["metrics"][0].update(participant=5)),
        ("record", lambda record: record.update(key="../../../store/x")),
        ("record", lambda record: record["metrics"][0].update(samples=[1e308, 1])),
        ("record", lambda record: record["options"].update(bodies=1)),
        ("snapshot.json", lambda taken: taken["config"].update(site="../..")),
        ("snapshot.json", lambda taken: taken["config"].update(campaign="store")),
        ("snapshot.json", lambda taken: taken["attempts"].append(["../../store/x", 1])),
        ("snapshot.json", lambda taken: taken["jobs"][0]["seats"][0].update(device="gpu:7")),
    ],
)
def test_a_signature_does_not_excuse_what_is_inside(north, south, tmp_path, member, change):
    files = edited(north.files, north.record if member == "record" else member, change)
    assert "not intact" in seatrial("bundle", "add", resigned(tmp_path / "odd.zip", files, north.key), code=1).text
    assert not south.exists()


def test_adding_rebuilds_the_tables_and_is_harmless_when_repeated(north, south, tmp_path):
    doctored = north.files | {"report.html": b"<script>theirs</script>", "measurements.csv": b"theirs"}
    added = seatrial("bundle", "add", resigned(tmp_path / "doctored.zip", doctored, north.key), "--json").json
    assert (added["site"], added["added"], added["verdict"]) == ("north", 2, "pass")
    version = south / "sites/north/trial/latest"
    assert b"theirs<" not in (version / "report.html").read_bytes()
    ours, theirs = (published.read(each).measurements for each in (version, north.results / "trial/latest"))
    assert sorted(row.value for row in ours) == sorted(row.value for row in theirs)
    assert {(row.site, row.origin) for row in ours} == {("north", "bundle")}
    before = everything_in(south)
    assert seatrial("bundle", "add", north.bundle, "--json").json["added"] == 0
    assert everything_in(south) == before


def test_an_add_that_breaks_off_changes_nothing(north, south, tmp_path, monkeypatch):
    later = bundle_of(north, tmp_path, {"workloads": {"nbody": {"bodies": 512}}})
    seatrial("bundle", "add", north.bundle)
    before = everything_in(south)

    def full(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(rebuild, "write_version", full)
        assert "No space" in seatrial("bundle", "add", later, code=2).text
    assert everything_in(south) == before
    rewritten = edited(north.files, north.record, lambda record: record["metrics"][0].update(value=1e9))
    assert "differs" in seatrial("bundle", "add", resigned(tmp_path / "r.zip", rewritten, north.key), code=2).text
    assert everything_in(south) == before
    (south / "sites/north").rename(south / "sites/.north.old")  # as a kill between its two renames leaves it
    seatrial("bundle", "add", later)
    assert len(store.Store(south / "sites/north").attempts) == 4


def test_a_sites_name_stays_with_its_first_sender(north, south, tmp_path):
    publish(south, NBODY | {"site": "south"})
    seatrial("bundle", "add", north.bundle)
    other = resigned(tmp_path / "other.zip", north.files, north.stranger)
    assert "another sender" in seatrial("bundle", "add", other, "--untrusted", code=2).text
    assert "another sender" in seatrial("bundle", "add", other, "--untrusted", "--as", "NORTH", code=2).text
    for name in ("south", "local", "imports"):
        assert "a name of this site" in seatrial("bundle", "add", other, "--untrusted", "--as", name, code=2).text
    assert "cannot be a name" in seatrial("bundle", "add", north.bundle, "--as", "../store", code=2).text
    assert seatrial("bundle", "add", other, "--untrusted", "--as", "east", "--json").json["site"] == "east"
    assert sorted(path.name for path in (south / "sites").iterdir()) == ["east", "north"]


def test_another_sites_record_never_counts_here(north, south):
    seatrial("bundle", "add", north.bundle)
    assert store.Store(south).attempts == {}
    with pytest.raises(InputError, match="takes none of ours"):
        store.lock(south / "sites/north")
    assert "not measured here" in seatrial("bundle", "create", "sites/north/trial", "--key", north.key, code=2).text
    shutil.copytree(south / "sites/north/store", south / "store")
    with pytest.raises(InputError, match="not measured here"):
        store.Store(south)


@pytest.mark.parametrize(
    ("config", "settings", "verdict"),
    [
        ({"limits": [{"workload": "nbody", "node": "n2", "min": "1e9"}]}, {}, "fail"),
        ({"nodes": nodes("n[1-2]", expect={"gpus": 2})}, {}, "fail"),
        ({}, {"speed": lambda node, *_: "failed" if node == "n1" else 1}, "fail"),
        (
            {},
            {
                "replan": lambda plan: (
                    lose(replace(plan, system=None, tasks=(), devices=()), "down") if plan.node == "n1" else plan
                )
            },
            "incomplete",
        ),
        ({}, {"interrupted": True}, "incomplete"),
    ],
)
def test_a_verdict_is_no_better_for_having_travelled(north, south, tmp_path, config, settings, verdict):
    bundle = receive.verify(bundle_of(north, tmp_path, config, **settings))
    assert published.read(tmp_path / "other/trial/latest").manifest["verdict"] == verdict
    assert rebuild.judgement_of(bundle.contents, south).verdict == verdict
    if "interrupted" not in settings:  # the rest follows from the records, whatever the sender makes of them
        silent = replace(bundle.contents, snapshot=bundle.contents.snapshot.model_copy(update={"objections": ()}))
        assert rebuild.judgement_of(silent, south).verdict == verdict


def test_jobs_across_nodes_repeats_and_expired_passes_arrive_as_they_were(north, south, tmp_path):
    def table(version):
        rows = published.read(version).measurements
        return sorted((row.workload, row.kind, row.status, row.value or 0, row.repeat_values) for row in rows)

    def age(record):
        return record.model_copy(update={"finished_at": record.finished_at - timedelta(days=2)})

    config = {"workloads": {"hpl": {"n": 4096, "across": True}, "burn": None}, "repeats": 2}
    added = seatrial("bundle", "add", bundle_of(north, tmp_path, config, cards=2, edit=age), "--json").json
    assert added["verdict"] == "incomplete"
    arrived = table(south / "sites/north/trial/latest")
    assert arrived == table(tmp_path / "other/trial/latest")
    assert {(row[0], row[2], len(row[4])) for row in arrived} == {("burn", "expired", 0), ("hpl", "passed", 2)}
    # It is the older of the two, whichever arrives first.
    seatrial("bundle", "add", north.bundle, "--as", "late")
    seatrial("bundle", "add", bundle_of(north, tmp_path, {}, "older", edit=age), "--as", "late")
    assert (south / "sites/late/trial/latest").resolve().name == "v0001"


def test_a_thread_limit_shows_although_its_variable_stays_at_home(north, south, tmp_path):
    limited = {"environment": {"OMP_NUM_THREADS": "3"}}
    bundle = receive.verify(bundle_of(north, tmp_path, {"devices": "cpu"}, host=lambda node: limited))
    assert bundle.contents.records[0].participants[0].system.host.environment == {}
    assert {row.configuration for row in rebuild.judgement_of(bundle.contents, south).measurements} == {"3 threads"}


def test_a_shortfall_from_the_senders_own_reference_still_fails(north, south, tmp_path):
    figures = tmp_path / "ourfigures.json"
    seatrial("reference", north.results / "trial/v0001", figures)
    bundle = bundle_of(north, tmp_path, {"reference": str(figures)}, speed=lambda *_: 0.5)
    figures.unlink()
    assert seatrial("bundle", "add", bundle, "--json").json["verdict"] == "fail"


def test_materials_that_are_not_what_ran_are_not_sent(north, tmp_path):
    def create(code):
        return seatrial("bundle", "create", "--results", results, "--key", north.key, code=code).text

    results = shutil.copytree(north.results, tmp_path / "copy", symlinks=True)
    assert "code/ is not quite what ran" in create(0)
    taken = results / "trial/v0001/snapshot.json"
    whole = taken.read_text()
    taken.write_text(whole.replace('{"bodies":4096}', '{"lattice":"inputs/lattice-missing"}'))
    assert "changed or went during its run" in create(2)
    taken.write_text(whole)
    (results / "materials" / json.loads(whole)["materials"]["requirements/node.txt"]).write_text("other")
    assert "requirements/node.txt that this version used, is missing or damaged" in create(2)


def test_a_signature_is_plain_ed25519_over_the_manifest(north):
    public = keys.read_private(north.key).public_key()
    assert public.verify(north.files["bundle.sig"], north.files["bundle.json"]) is None
