"""Disks that fill up or turn read-only, as small file systems of their own, and folders that may not be read."""

import ctypes
import os
import subprocess

import pytest
from support.lab import eventually

FULL = "No space left on device"


@pytest.fixture
def mount():
    folders = []

    def mount(folder, options):
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
        folders.append(folder)
        return folder

    yield mount
    for folder in set(folders):
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leaving=0):
    assert disk.is_mount()
    space = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - leaving))


def statuses(lab):
    return [record["status"] for record in lab.records()]


def go_on(lab, *arguments):
    """Start a run and hold its job, which is about to give a wrong result, until the returned function is called."""
    lab.configure({"smoulder": {"duration": "0.5s"}})
    lab.order({"cpu": "wrong"})
    run = lab.start(*arguments)
    (worker,) = eventually(
        lambda: [each for one in lab.processes("seatrial.node", "measure") for each in one.children()]
    )
    worker.suspend()
    return lambda code: worker.resume() or "".join(lab.finish(run, code))


@pytest.mark.parametrize(("room", "measured"), [(0, 0), (100_000, 0), (200_000, 1), (1_000_000, 1)])
def test_a_job_starts_only_if_its_record_can_be_kept(lab, mount, room, measured):
    fill(mount(lab.results, "size=8m"), leaving=room)
    lab.configure({"toy": None})
    said = lab.seatrial("run", code=2)
    assert f"{FULL}. Make room" in said
    assert str(lab.results) in said
    assert said.count("never measured") == len(lab.records()) == measured
    assert not (lab.results / "trial/latest").exists()
    if room == 1_000_000:
        (lab.results / "filler").unlink()
        assert lab.json("run")["reused"] == 1


@pytest.mark.parametrize("inodes", [15, 35])
def test_a_disk_with_no_room_for_the_workflows_files_is_named(lab, mount, inodes):
    mount(lab.results, f"size=8m,nr_inodes={inodes}")
    lab.configure({"toy": None})
    said = lab.seatrial("run", code=2)
    assert FULL in said
    assert str(lab.results) in said


def test_a_full_cache_is_not_blamed_on_the_results(lab, mount):
    fill(cache := mount(lab.root / "cache", "size=1m"))
    lab.environment |= {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": str(cache)}
    lab.configure({"toy": None})
    assert lab.seatrial("run", code=2).startswith(f"{cache}: {FULL}")
    assert f"{FULL}. Compiled code is kept in" in lab.seatrial("measure", "nbody", "--set", "bodies=256", code=3)


def test_a_failure_is_kept_when_the_disk_and_tmpdir_fill_up_during_its_job(lab, mount):
    lab.environment["TMPDIR"] = str(mount(lab.results, "size=8m"))
    finish = go_on(lab, "run")
    fill(lab.results)
    assert FULL in finish(2)
    assert statuses(lab) == ["failed"]


def test_a_record_that_a_disk_turned_read_only_refuses_is_rescued(lab, mount):
    mount(lab.results, "size=8m")
    lab.environment["TMPDIR"] = str(lab.root)
    finish = go_on(lab, "run")
    # A file system with open files cannot be made read-only, but a read-only view can be laid over it.
    subprocess.run(["mount", "--bind", "-o", "ro", lab.results, lab.results], check=True)
    try:
        said = finish(2)
    finally:
        subprocess.run(["umount", "--lazy", lab.results], check=True)
    (rescued,) = lab.root.glob("seatrial-record-*.json")
    assert f"Read-only file system. Move {rescued} into {lab.results}/pending" in said
    (lab.results / "pending/rescued.json").write_text(rescued.read_text())
    lab.order({})
    assert "wrong result" in lab.seatrial("run", code=1)


def as_anyone():
    """Without the capabilities by which root passes over a file's mode."""
    for capability in (1, 2):
        assert ctypes.CDLL(None).prctl(24, capability) == 0


def test_folders_that_may_not_be_read_or_written_hide_no_failure(lab):
    lab.order({"cpu": "wrong"})
    key = lab.json("measure", "toy", "--budget", 0, code=1)["key"]
    lab.order({})
    lab.configure({"toy": None})
    for name, mode in ((f"store/{key}", 0), ("store", 0o300), ("pending", 0o300), ("store", 0o500)):
        (lab.results / name).chmod(mode)
        said = lab.finish(lab.start("run", preexec_fn=as_anyone), 2)[1]
        (lab.results / name).chmod(0o700)
        assert "Permission denied" in said
        assert str(lab.results) in said
    assert statuses(lab) == ["failed"]
