"""A user's command, run for real: what passes, what is read from its output, and what is part of its key."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import psutil
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.lab import CHECKOUT
from support.own import GOOD, entry, jobs, ran, values
from support.samples import samples_folder

from seatrial.campaign.schema import config_schema
from seatrial.model.base import InputError
from seatrial.model.key import changes
from seatrial.workloads._command import script, trial
from seatrial.workloads.contract import NoResult


@pytest.fixture
def run(tmp_path):
    return lambda command, **settings: ran(*jobs(tmp_path, entry(command, **settings)))


def speed(**settings):
    return {"speed": {"pattern": r"Speed: (\S+)", "unit": "MB/s"} | settings}


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true", "printed no metric"),
        ("echo VALID", "printed no speed"),
        (f"{GOOD}; echo no licence >&2; exit 3", "exit code 3, after 'no licence'"),
        (f"{GOOD}; false; true", "exit code 1"),
        (f"({GOOD}; exit 2) | cat", "exit code 2"),
        (f"{GOOD}; kill -SEGV $$", "signal 11"),
        (f"{GOOD}; kill 0", "signal 15"),
        (f"{GOOD}; read -p 'Go on? '", "exit code 1"),
        (f"{GOOD}; read </dev/tty", "exit code 1"),
        (f"{GOOD}; ./absent", "only through `files`"),
        (f"{GOOD}; echo Speed: 13", "2 values of speed"),
        ("echo Speed:; echo 5; echo VALID", "printed no speed"),
        *((f"echo Speed: {text}; echo VALID", "no work") for text in ("0", "-0.0", "-4")),
        *(
            (f"echo Speed: {text}; echo VALID", "not a plain number")
            for text in ("nan", "inf", "1e999", "1,234", "1_0")
        ),
        (f"{GOOD}; yes", "printing more than"),
        (f"{GOOD}; cat /dev/zero >&2", "printing more than"),
    ],
)
def test_what_gives_no_result(run, monkeypatch, command, reason):
    monkeypatch.setattr(trial, "MOST_LINES", 1000)
    with pytest.raises(NoResult, match=reason):
        run(command).check()


@pytest.mark.parametrize(
    ("command", "is_fault"),
    [(f"{GOOD}; echo WRONG", True), ("echo WRONG >&2; exit 1", True), ("echo Speed: 5; echo INVALID", False)],
)
def test_what_fails(tmp_path, command, is_fault):
    faults = []
    assert not ran(*jobs(tmp_path, entry(command)), fail=faults.append).check().passed
    assert len(faults) == is_fault


def test_a_log_that_cannot_be_written_hides_no_failure(run, monkeypatch):
    with Path("/dev/full").open("wb", buffering=0) as full:
        monkeypatch.setattr("sys.stderr", io.TextIOWrapper(full, write_through=True))
        assert "WRONG" in run(f"{GOOD}; echo WRONG").check().detail


@pytest.mark.parametrize(("good", "bad"), [("VALID", "VALD"), ("VALID", "VALID WRONG")])
def test_a_corrupted_output_fails_its_check(run, good, bad):
    done = run(GOOD)
    assert values(done) == {"speed": 12.5}
    done.output()[:] = [line.replace(good, bad) for line in done.output()]
    assert not done.check().passed


@pytest.mark.parametrize(
    ("choice", "value"),
    [
        *(({"take": how}, value) for how, value in (("min", 1), ("max", 9), ("mean", 4), ("sum", 12))),
        *(({"line": "first"}, 2), ({"line": "last", "take": "sum"}, 10)),
    ],
)
def test_several_matches_are_made_one_as_asked(run, choice, value):
    done = run("echo Speed: 2; echo Speed: 9 Speed: 1; echo VALID", metrics=speed(**choice))
    assert values(done) == {"speed": value}


@pytest.mark.parametrize(
    ("pattern", "text"), [(r"Speed: ([\d.]+)", "1.5e+03"), (r"Speed: (\d+)", "1.5"), (r"Speed.*(\d+)", "15")]
)
def test_a_part_of_a_number_is_not_taken_for_it(run, pattern, text):
    with pytest.raises(NoResult, match="out of a longer number"):
        run(f"echo Speed: {text}; echo VALID", metrics=speed(pattern=pattern)).check()


@pytest.mark.parametrize("pattern", [r"([\d.]+) ms", r"took (\d{1,9})", r"done, .*?([\d.]+) ms", r"([^, ]+) ms"])
@pytest.mark.parametrize("text", ["12,345.6", "12,5"])
def test_a_comma_parts_two_values_only_if_the_pattern_says_so(run, pattern, text):
    command = f"echo done, took {text} ms; echo VALID"
    with pytest.raises(NoResult, match="the comma may be part of it"):
        run(command, metrics=speed(pattern=pattern)).check()
    assert values(run(command, metrics=speed(pattern=r"took (\d+),"))) == {"speed": 12}
    assert values(run(command, metrics=speed(pattern=r"^(?:[^,]*,){2}([\d.]+)"))) == {"speed": float(text[3:])}


@pytest.mark.parametrize(
    "command",
    [
        r"printf '\xff10%%\r\033[32mSpeed: 12.5\033[0m\r\nVALID'",
        "printf 'Speed: 12'; echo 3 warnings >&2; echo .5; echo VALID",
        f"({GOOD}) > >(sleep 0.1; cat)",
    ],
)
def test_output_is_read_as_a_terminal_would_show_it(run, command):
    assert values(run(command)) == {"speed": 12.5}


def test_each_run_has_a_new_folder_and_leaves_nothing(run, tmp_path):
    (tmp_path / "bench").write_text(f"#!/bin/sh\n[ -e out ] && exit 1\n({GOOD}) >out\n")
    stray = "setsid sh -c 'trap \"\" TERM; sleep 600 & echo VALID $! $PWD; wait' &"
    for command in ("./bench; cat out", f"./bench; cat out; {stray}"):
        done = run(command, files="bench")
        assert values(done) == {"speed": 12.5}
    _, pid, folder = done.output()[-1].split()
    assert not psutil.pid_exists(int(pid))
    assert not Path(folder).exists()


@given(st.text("ab $`'\"\\;*(){}#!&|é-", max_size=12))
def test_a_value_stays_text(value):
    filled = script.fill(
        """printf '%s\\n' {x} "<{x}>" '<{x}>' # it's {x}\nprintf '%s\\n' {x} '${x}' {y}""", {"x": value}
    )
    printed = subprocess.run(["bash", "-c", filled], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [value, f"<{value}>", f"<{value}>", value, "${x}", "{y}"]


@pytest.mark.parametrize(
    ("runs_on", "devices"),
    [("cpu", [["cpu"]]), ("Each GPU", [["gpu:0"], ["gpu:1"]]), ("all_gpus", [["gpu:0", "gpu:1"]])],
)
def test_a_command_sees_the_devices_that_its_result_is_put_down_to(tmp_path, runs_on, devices):
    planned = jobs(tmp_path, entry(f"{GOOD} $SEATRIAL_GPUS:$CUDA_VISIBLE_DEVICES", runs_on=runs_on), cards=2)
    assert [[seat.device.name for seat in job.seats] for job in planned] == devices
    for job in planned:
        uuids = [seat.device.gpu.uuid for seat in job.seats if seat.device.gpu]
        assert ran(job).output()[-1] == f"VALID {len(uuids)}:{','.join(uuids)}"


@pytest.mark.parametrize(
    "command",
    [
        "bench",
        "mpirun -np 2 bench>out",
        "sh -c 'nice bench|cat'",
        "{program}",
        'python3 "$HERE/my bin/bench"',
        "run --with=$HERE/bin/bench",
        "cd $HERE/bin && ./bench",
        "D=$HERE/bin; ${D}/bench",
        "PATH=$HERE/else:$PATH other",
        "$HERE/else/launcher",
        "bash sent.sh",
    ],
)
def test_a_program_is_part_of_the_key_however_it_is_named(tmp_path, monkeypatch, command):
    (tmp_path / "bin").mkdir()
    (program := tmp_path / "bin/bench").touch(0o755)
    (tmp_path / "my bin").symlink_to("bin")
    (tmp_path / "else").mkdir()
    (tmp_path / "else/other").symlink_to(program)
    (tmp_path / "else/launcher").write_text('#!/bin/bash\n$0 --again\nexec "$(dirname $0)"/other')
    (tmp_path / "sent.sh").write_text("bench")
    monkeypatch.setenv("HERE", str(tmp_path))
    monkeypatch.setenv("PATH", f"{program.parent}")
    settings = entry(command, **{"program": "bench"} if "{program}" in command else {})
    settings |= {"files": "sent.sh"} if "sent.sh" in command else {}
    (before,) = jobs(tmp_path, settings)
    os.utime(program, (1, 1))
    assert jobs(tmp_path, settings) == [before]
    program.write_text("rebuilt")
    (after,) = jobs(tmp_path, settings)
    assert after.options == before.options
    assert changes(before.conditions, after.conditions)[0].startswith("box/program/")


def test_a_programs_libraries_are_part_of_the_key_and_its_output_is_not(tmp_path, monkeypatch):
    settings = entry(f"cat /proc/uptime > {tmp_path}/out; cat {tmp_path}/out")
    before = jobs(tmp_path, settings)
    (tmp_path / "out").write_text("a result")
    assert jobs(tmp_path, settings) == before
    libc = next(each.path for each in psutil.Process().memory_maps() if "/libc.so" in each.path)
    with Path(shutil.copy(libc, tmp_path / "libc.so.6")).open("ab") as library:
        library.write(b"another build")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert jobs(tmp_path, settings) != before


def test_what_makes_another_problem_and_what_only_another_key(tmp_path):
    def planned(data="N=1", program="\x7fELF 1", environment=None, **settings):
        (tmp_path / "in").write_text(data)
        (tmp_path / "bench").write_text(program)
        (job,) = jobs(tmp_path, entry(files=["in", "bench"]) | settings, environment=environment or {})
        return job.options, job.conditions

    options, conditions = planned()
    assert planned(timeout="1h", repeats=3) == (options, conditions)
    for change in ({"command": f"{GOOD} again"}, {"data": "N=2"}, {"metrics": speed(take="sum")}):
        assert all(ours != theirs for ours, theirs in zip(planned(**change), (options, conditions), strict=True))
    for change in ({"program": "\x7fELF 2"}, {"failure": "BAD"}, {"environment": {"TUNING": "1"}}):
        assert planned(**change)[0] == options
        assert planned(**change)[1] != conditions


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"success": None}, "mine.success"),
        ({"success": "(PASSED)?"}, "even an empty line"),
        ({"failure": "oops ("}, "not a regular expression"),
        ({"sucess": "x"}, "Did you mean 'success'"),
        ({"command": "run {sise}", "size": 5}, "has no {size}"),
        ({"command": "run {size} | awk '{print}'"}, "{size} has no value"),
        ({"image": "docker://vendor/hpl"}, "apptainer pull"),
        ({"command": "run {repeats}", "repeats": 5}, "this is a setting"),
        ({"command": "run {n}", "n": [1, None]}, "one line of text"),
        ({"command": ["run", "it"]}, "mine.command"),
        ({"metrics": speed(pattern="Speed")}, "one pair of brackets"),
        ({"metrics": speed(units="s")}, "Did you mean 'unit'"),
        ({"metrics": {"power": speed()["speed"]}}, "uses the name 'power'"),
        ({"files": ["absent"]}, "No such file"),
        ({"files": {"up": ".."}}, "is not a file"),
        ({"files": ["a/in", "b/in"]}, "one name"),
        ({"files": {"../in": "in"}}, "cannot be the name"),
    ],
)
def test_a_mistake_in_an_entry_is_named(tmp_path, settings, complaint):
    with pytest.raises(InputError) as caught:
        jobs(tmp_path, entry() | settings)
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"workloads": {"HPL": entry()}}, "a name of its own"),
        ({"workloads": {"../up": entry()}}, "cannot be a name"),
        ({"workloads": {"mine": [entry(), entry()]}}, "one set of options"),
        ({"workloads": {"mine": entry(image="a.sif")}, "runtime": "docker"}, "runtime: native"),
        ({"limits": [{"workload": "mine", "metric": "sped", "min": 1}]}, "Did you mean 'speed'"),
    ],
)
def test_a_mistake_around_an_entry_is_named(tmp_path, config, complaint):
    with pytest.raises(InputError, match=complaint):
        jobs(tmp_path, entry(), **config)


def test_the_editors_schema_knows_commands_and_suites():
    schema = config_schema()
    for path in (CHECKOUT / "config/examples").glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    jsonschema.validate({"workloads": {"shoc": {"repeats": 2}, "mine": entry()}}, schema)
    for wrong in ({"shoc": {"size": 2}}, {"mine": {"command": "true"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"workloads": wrong}, schema)


@pytest.fixture
def example(tmp_path):
    """Runs a shipped example with a stand-in for its program, which prints `log`."""

    def run(name, log, cards=0):
        settings = yaml.safe_load((CHECKOUT / f"config/examples/{name}.yaml").read_text())["workloads"][name]
        (tmp_path / "HPL.dat").touch()
        (tmp_path / "log").write_bytes(log.encode() if isinstance(log, str) else log)
        for program in ("mpirun", "gpu_burn", "compare.ptx"):
            (tmp_path / program).write_text(f"#!/bin/sh\ncat {tmp_path}/log\n")
            (tmp_path / program).chmod(0o755)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GPU_BURN", str(tmp_path))
            patch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
            return ran(*jobs(tmp_path, settings, cards))

    return run


@pytest.mark.parametrize(
    ("log", "gflops"),
    [("intel-csd3", 2510.37), ("netlib-alaska", 832.95), ("netlib23-arm", 29.874), ("nvidia-2025-16gpu", 190_000)],
)
def test_the_xhpl_example_reads_real_logs(example, log, gflops):
    text = (samples_folder() / f"hpl-log/{log}.log").read_bytes()
    assert values(example("xhpl", text)) == {"gflops": gflops}
    assert not example("xhpl", text.replace(b"PASSED", b"FAILED", 1)).check().passed


def hpl_log(*verdicts, skipped=0):
    result = "WR11C2R4  900  64  1  2  0.10  {}e+00\n||Ax-b||_oo/(eps*N)=  0.004 ...... {}\n"
    return "".join(map(result.format, (4.5, 4.25), verdicts)) + f"   {skipped} tests skipped because of illegal input\n"


def test_the_xhpl_example_passes_only_when_every_problem_did(example):
    assert values(example("xhpl", hpl_log("PASSED", "PASSED"))) == {"gflops": 4.5}
    for log in (hpl_log("PASSED", "FAILED"), hpl_log("PASSED", skipped=10), hpl_log("")):
        assert not example("xhpl", log).check().passed


@pytest.mark.parametrize(
    ("log", "cards", "slowest", "total"),
    [("a100x8-doubles-tc", 8, 16890, 135694), ("rtx8000-titanrtx", 2, 11221, 22617)],
)
def test_the_gpu_burn_example_reads_real_logs(example, log, cards, slowest, total):
    text = (samples_folder() / f"gpu-burn/{log}.log").read_bytes()
    assert values(example("gpu-burn", text, cards)) == {"slowest": slowest, "total": total}
    check = example("gpu-burn", text.replace(b"GPU 1: OK", b"GPU 1: FAULTY"), cards).check()
    assert (check.passed, check.suspects) == (False, (1,))


def burn_log(rate=900, earlier="", verdict="OK"):
    line = "\r{}%  proc'd: 5 (1000 Gflop/s) - 4 ({} Gflop/s)   errors: 0 - {}   temps: 50 C - 51 C "
    return line.format(50, 0, earlier or 0) + line.format(100, rate, 0) + f"\n\tGPU 0: OK\n\tGPU 1: {verdict}\n"


def test_the_gpu_burn_example_is_not_fooled_by_its_exit_code_or_its_ok(example):
    assert values(example("gpu-burn", burn_log(), 2)) == {"slowest": 900, "total": 1900}
    for log in (burn_log(verdict="FAULTY"), burn_log(earlier="7 (WARNING!)"), burn_log(earlier="0 (DIED!)")):
        assert not example("gpu-burn", log, 2).check().passed
    with pytest.raises(NoResult, match="no work"):
        example("gpu-burn", burn_log(rate=0), 2).check()
