"""HPL.dat, and the problems that follow from options and machines."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support.machines import GIB, cpu, gpu, host
from support.samples import samples_folder

from seatrial.model.base import InputError, OptionError
from seatrial.workloads.hpl import HplOptions, dat, plan
from seatrial.workloads.hpl.peak import rpeak

TWO_NODES = dat.write(dat.Dat((100000,), (768,), ((2, 2),)))
BIG_HOST = host(cores=tuple(range(64)), physical_cores=tuple(range(32)), sockets=2, memory=512 * GIB)
FOUR_GPUS = [gpu(i, on=BIG_HOST, near_cores=(*range(i // 2 * 16, i // 2 * 16 + 16), 32 + i)) for i in range(4)]


def edited(text, **lines):
    """`text` with, for example, line_6 replaced."""
    return "\n".join(lines.get(f"line_{number}", line) for number, line in enumerate(text.split("\n"), 1))


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "HPL.dat").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "HPL.dat"

    return save


def only(devices, **options):
    (problem,) = plan(HplOptions(**options), devices)
    return problem


def test_every_sample_gives_its_recorded_values():
    folder = samples_folder()
    rows = [line.split("\t") for line in Path(folder, "SOURCES.tsv").read_text().splitlines()]
    expected = {Path(folder, row[0]): row[-1] for row in rows if row[0].startswith("hpl-dat/")}
    assert expected and set(expected) == set(Path(folder, "hpl-dat").iterdir())
    for path, values in expected.items():
        if rejected := re.search(r"must be rejected: line (\d+)", values):
            with pytest.raises(InputError, match=f"{path.name}:{rejected[1]}: "):
                dat.read(path)
            continue
        file = dat.read(path)
        grids, runs = ", ".join(f"{p}x{q}" for p, q in file.grids), len(file.problems()) * file.variants
        found = f"Ns={list(file.ns)} NBs={list(file.nbs)} grids=[{grids}] threshold={file.threshold} runs={runs} "
        assert values.startswith(found)
    assert len(dat.read(Path(folder, "hpl-dat/netlib-default.dat")).problems()) == 48


@given(
    st.builds(
        dat.Dat,
        ns=st.lists(st.integers(1, 10**7), min_size=1, max_size=20).map(tuple),
        nbs=st.lists(st.integers(1, 4096), min_size=1, max_size=20).map(tuple),
        grids=st.lists(st.tuples(st.integers(1, 99), st.integers(1, 99)), min_size=1, max_size=20).map(tuple),
        mapping=st.sampled_from(["row", "column"]),
        threshold=st.floats(-99, 99).map(lambda value: round(value, 3)),
        output=st.sampled_from(["stdout", "stderr", "out.txt"]),
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, file):
    path = tmp_path_factory.getbasetemp() / "written.dat"
    path.write_text(dat.write(file))
    assert dat.read(path) == file


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: re.sub(" +", "\t", text),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: "\ufeff" + text.rstrip().replace("\n", "\n  "),
        lambda text: text + "##### This line (no. 32) is ignored\n0 more sizes\n",
        lambda text: re.sub(" +", "# ", text),
        lambda text: text.replace("Seatrial", "Universit\xe9\x0c\x85").encode("latin-1"),
    ],
)
def test_spellings_of_sites_change_nothing(save, respell):
    assert dat.read(save(respell(TWO_NODES))) == dat.Dat((100000,), (768,), ((2, 2),))


def test_surplus_values_plan_one_problem_on_two_nodes(save):
    text = edited(TWO_NODES, line_6="100000 50000  Ns", line_8="768 1024 512", line_11="2 1 4", line_12="2 4 1 Qs")
    devices = [gpu(i, node=f"node{i // 2}", on=BIG_HOST) for i in range(4)]
    problem = only(devices, dat=save(text))
    assert problem.options == HplOptions(n=100000, nb=768, p=2, q=2)
    assert [seat.device for seat in problem.seats] == devices
    assert [len(seat.cores) for seat in problem.seats] == [16] * 4


def test_tuning_lines_and_repeats_add_no_problems(save):
    file = dat.read(save(edited(TWO_NODES, line_5="3", line_6="90 80 90", line_14="3", line_15="0 1 2")))
    assert file.problems() == [(90, 768, 2, 2), (80, 768, 2, 2)]
    assert "PFACT" in file.notes()[0] and "3 mixes" in file.notes()[1]
    assert not dat.read(save(TWO_NODES)).notes()


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ({"line_6": "problemSize Ns"}, ":6: expected N, but found 'problemSize'"),
        ({"line_6": "100,000 Ns"}, ":6: expected N, but found '100,000'"),
        ({"line_6": "1e5 Ns"}, ":6: expected N, but found '1e5'"),
        ({"line_5": "2"}, ":6: expected 2 values of N, but found 1"),
        ({"line_6": "-5"}, ":6: N must be from 1"),
        ({"line_7": "0"}, ":7: the number of NBs must be from 1"),
        ({"line_11": ""}, ":11: expected P, but there is no value"),
        ({"line_13": "nan"}, ":13: expected the threshold"),
        ({"line_13": "16,0"}, ":13: expected the threshold"),
        ({"line_2": "two\ntitles"}, ":4: expected the output device"),
        ({"line_30": "yes"}, ":30: expected equilibration"),
    ],
)
def test_a_bad_line_is_named(save, lines, complaint):
    with pytest.raises(InputError, match=re.escape(f"HPL.dat{complaint}")):
        dat.read(save(edited(TWO_NODES, **lines)))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", ":4: the file ends"),
        ("\n".join(TWO_NODES.split("\n")[:20]), ":21: the file ends"),
        (TWO_NODES.encode("utf-16"), "save it as UTF-8"),
        (TWO_NODES + "x" * 2**20, "larger than 1 MiB"),
    ],
    ids=["empty", "cut short", "utf-16", "huge"],
)
def test_what_is_not_an_hpl_dat_is_refused(save, content, complaint):
    with pytest.raises(InputError, match=complaint):
        dat.read(save(content))


@pytest.mark.parametrize(("written", "used"), [("-16.0", 16), ("0", 16), ("1e9", 16), ("0.5", 0.5)])
def test_the_check_cannot_be_switched_off_or_loosened(save, written, used):
    path = save(edited(TWO_NODES, line_13=written))
    assert only(FOUR_GPUS, dat=path).options.threshold == used
    assert any("Line 13" in note for note in dat.read(path).notes()) == (used == 16)
    if used == 16:
        with pytest.raises(ValidationError):
            HplOptions(threshold=written)


def test_gpus_work_together_and_the_cpu_apart():
    together, apart = plan(HplOptions(), [cpu(**BIG_HOST.model_dump()), *FOUR_GPUS])
    assert [seat.device for seat in together.seats] == FOUR_GPUS
    assert [seat.cores for seat in together.seats] == [tuple(range(8 * i, 8 * i + 8)) for i in range(4)]
    assert 0.8 < 8 * together.options.n**2 / (4 * FOUR_GPUS[0].memory) < 0.97
    assert together.options.n % together.options.nb == 0
    assert {seat.device.name for seat in apart.seats} == {"cpu"}
    assert sorted(core for seat in apart.seats for core in seat.cores) == list(range(32))


@pytest.mark.parametrize(
    ("p", "q", "cards"), [(1, 2, [0, 1]), (2, 4, [0, 0, 1, 1, 2, 2, 3, 3]), (2, None, [0, 1, 2, 3])]
)
def test_a_grid_takes_the_first_cards_or_shares_them(p, q, cards):
    assert [seat.device for seat in only(FOUR_GPUS, p=p, q=q).seats] == [FOUR_GPUS[index] for index in cards]


def test_cores_per_gpu_come_from_the_option_or_else_the_variable():
    def cards(variable):
        machine = BIG_HOST.model_copy(update={"environment": {"CPU_CORES_PER_GPU": variable}})
        return [device.model_copy(update={"host": machine}) for device in FOUR_GPUS]

    assert [seat.cores for seat in only(cards("2")).seats] == [(0, 1), (2, 3), (16, 17), (18, 19)]
    assert [seat.cores for seat in only(cards("2"), cores_per_gpu=1).seats] == [(0,), (1,), (16,), (17,)]
    for wrong in ("many", "0", "17"):
        with pytest.raises(OptionError):
            only(cards(wrong))


@pytest.mark.parametrize("devices", [[cpu(memory=2 * GIB)], [gpu()], FOUR_GPUS], ids=["cpu", "gpu", "gpus"])
@pytest.mark.parametrize("options", [{}, {"nb": 384, "p": 2, "q": 2}, {"mode": "mxp"}], ids=str)
def test_a_problem_too_large_is_refused_with_the_largest_that_fits(devices, options):
    with pytest.raises(OptionError, match="largest N that fits") as refusal:
        only(devices, n=10**6, **options)
    largest = int(re.search(r"fits is (\d+)", str(refusal.value))[1])
    assert only(devices, n=largest, **options).options.n == largest
    with pytest.raises(OptionError):
        only(devices, n=largest + 1, **options)


def test_an_automatic_problem_on_cpus_is_short_unless_memory_is_given():
    small = [cpu(cores=(0, 1), memory=64 * GIB)]
    assert only(small).options.n < 20_000
    assert 0.75 < 8 * only(small, memory="80%").options.n ** 2 / (64 * GIB) < 0.8
    assert 8 * only([cpu(cores=(0, 1), memory=GIB)]).options.n ** 2 < 0.8 * GIB


def test_cards_with_few_fp64_units_get_narrower_blocks():
    assert only([gpu(capability="8.9")]).options.nb < only([gpu()]).options.nb


def test_a_resolved_problem_plans_as_itself():
    for devices in ([cpu()], FOUR_GPUS):
        problem = only(devices, memory="10%")
        assert plan(problem.options, devices) == [problem]


def test_options_that_contradict_each_other_are_refused(save):
    with pytest.raises(OptionError, match="already gives"):
        only(FOUR_GPUS, dat=save(TWO_NODES), nb=64)
    with pytest.raises(OptionError, match="tensor cores"):
        only(FOUR_GPUS, mode="mxp", cpu_share=0.1)


def test_rpeak_counts_a_shared_card_once_and_is_unknown_rather_than_guessed():
    assert rpeak(only([gpu()], p=2, q=2).seats, with_cores=False) == pytest.approx(66_908, abs=1)
    assert rpeak(only([cpu(cores=(0, 1), simd="avx2", max_clock_mhz=3000)]).seats, with_cores=True) == 96
    for unknown in (gpu(capability="99.0"), gpu(model="NVIDIA H20"), gpu(mig=True), gpu(cuda_cores=None)):
        assert rpeak(only([unknown]).seats, with_cores=False) is None
    assert rpeak(only([gpu()]).seats, with_cores=True) is None


def test_planning_loads_neither_numpy_nor_mpi():
    script = "import sys, seatrial.workloads.hpl; sys.exit(bool({'numpy', 'mpi4py'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
