"""Properties of the readers of other tools' files and of typed lists. Those of configs and units are beside them."""

import re
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import machines
from support.logs import BANNER, BURN, COLUMNS, HPL, MXP, RESIDUAL, composite

from seatrial.analysis.findings import show_options
from seatrial.analysis.rows import option_words
from seatrial.campaign import hosts, slurm
from seatrial.cli import measure
from seatrial.exchange import importing
from seatrial.model.base import InputError
from seatrial.model.key import show_cores
from seatrial.model.quantity import convert
from seatrial.node import probe
from seatrial.workloads.hpl import dat
from seatrial.workloads.hpl.sizing import operations

ODD = [
    "",
    " ",
    "\n",
    "\r",
    "\0",
    "0",
    "-1",
    "nan",
    "1e999",
    "1e-320",
    "9" * 9,
    "9" * 5000,
    "1,5",
    "²",
    "٣",
    "<",
    "&",
    ":",
]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("parsers") / "saved"

    def save(text):
        path.write_text(text, newline="")
        return path

    return save


def imported(path):
    return list(importing.records_of(importing.read_file(path)))


@st.composite
def mangled(draw, *texts):
    """One of `texts`, with a few of its words replaced by odd ones or by others of its own."""
    words = re.split(r"([\s<>,()]+)", draw(st.sampled_from(texts)))
    for place in draw(st.lists(st.integers(0, len(words) - 1), min_size=1, max_size=4)):
        words[place] = draw(st.sampled_from(ODD) | st.sampled_from(words))
    return "".join(words)


def hpl_log(n, rate, word):
    row = f"WR11C2R4 {n:>11} 192 1 1 {operations(n) / rate / 1e9:>18.2f} {rate:>22.4e}\n"
    return BANNER + COLUMNS + row + "\n" + RESIDUAL.replace("PASSED", word)


def burn_log(rates, errors, stops_at=100):
    """The first card counts `errors` half way, and finishes nothing after `stops_at` per cent."""
    text = ""
    for percent in range(10, 101, 10):
        counts = [min(percent, stops_at), *[percent] * len(rates)]
        work = " - ".join(f"{count} ({rate} Gflop/s)" for count, rate in zip(counts, rates, strict=False))
        wrong = " - ".join([str(errors * (percent == 50)), *"0" * (len(rates) - 1)])
        text += f"\r{percent:.1f}%  proc'd: {work}   errors: {wrong}   temps: -- " + "\n" * (percent % 20 == 0)
    return f"{text}Tested {len(rates)} GPUs:\n" + "".join(f"\tGPU {card}: OK\n" for card in range(len(rates)))


RATES = st.integers(1, 99_999)
RUNS = st.tuples(st.integers(1, 10**6), RATES, st.sampled_from(["PASSED", "FAILED"])).map(
    lambda run: (hpl_log(*run), [run[2].lower()], run[1])
) | st.tuples(st.lists(RATES, min_size=1, max_size=4), st.integers(0, 1)).map(
    lambda run: (burn_log(*run), ["failed" if run[1] else "passed"] + ["passed"] * (len(run[0]) - 1), sum(run[0]))
)


def assert_is(record, statuses, rate):
    assert [each.status for each in record.participants] == statuses
    assert record.status != "passed" or record.metrics[0].value == rate


@given(st.lists(RUNS, min_size=1, max_size=4))
def test_runs_one_after_another_come_back_as_they_went(save, runs):
    records = imported(save("".join(text for text, _, _ in runs)))
    for record, (_, *outcome) in zip(records, sorted(runs, key=lambda run: "proc'd" in run[0]), strict=True):
        assert_is(record, *outcome)


@pytest.mark.parametrize(
    ("label", "node"),
    [("gpu0{}: ", "gpu0{}"), (" {}: ", "rank-{}"), ("[1,{}]<stdout>:", "rank-{}"), ("[{}] ", "rank-{}")],
)
@given(runs=st.lists(RUNS, min_size=2, max_size=3), random=st.randoms())
def test_runs_that_a_launcher_interleaves_are_kept_apart(save, label, node, runs, random):
    waiting = [[label.format(index) + line for line in run[0].split("\n")] for index, run in enumerate(runs)]
    turns = [index for index, lines in enumerate(waiting) for _ in lines]
    random.shuffle(turns)
    records = imported(save("srun: job 7 queued\n" + "\n".join(waiting[index].pop(0) for index in turns)))
    for index, (record, (_, *outcome)) in enumerate(zip(records, runs, strict=True)):
        assert record.participants[0].node == node.format(index)
        assert_is(record, *outcome)


@pytest.mark.parametrize("stamp", ["12:{0:02}:00 ", "[17150000{0:02}] ", "2024-05-06T{0:02}:08:09Z "])
def test_a_time_on_each_line_is_no_label(save, stamp):
    lines = (stamp.format(index) + line for index, line in enumerate((HPL + BURN).split("\n")))
    assert [each.status for each in imported(save("\n".join(lines)))] == ["passed", "passed"]


@pytest.mark.parametrize(("stops_at", "status"), [(90, "passed"), (30, "error")])
def test_a_card_that_stopped_working_does_not_pass_on_gpu_burns_word(save, stops_at, status):
    (record,) = imported(save(burn_log([900, 800], 0, stops_at)))
    assert [each.status for each in record.participants] == [status, "passed"]


@given(st.lists(st.floats(1e-6, 1e12), min_size=1, max_size=5), st.floats(1e-6, 1e12))
def test_phoronixs_value_and_samples_come_back_exactly(save, samples, value):
    (record,) = imported(save(composite(repr(value), ":".join(map(repr, samples)))))
    assert (record.metrics[0].value, list(record.metrics[0].samples)) == (value, samples)


@given(mangled(HPL, MXP, BURN, composite(), composite("1,2", "", DisplayFormat="LINE_GRAPH")))
@example("Tested 9999 GPUs:\n" * 100_000)
def test_any_log_gives_records_or_a_message(save, text):
    try:
        records = imported(save(text))
    except InputError as error:
        assert re.match(r".*saved(:| is) ", str(error))
    else:
        assert all(each.metrics[0].value > 0 if each.status == "passed" else each.reason for each in records)


@given(mangled(dat.write(dat.Dat((1000, 2000), (192,), ((1, 2), (2, 1))))))
def test_any_hpl_dat_gives_problems_or_the_line_at_fault(save, text):
    try:
        file = dat.read(save(text))
    except InputError as error:
        assert re.search(r"saved:\d+: ", str(error))
    else:
        assert min(map(min, file.problems())) >= 1
        assert 0 < file.limit <= 16


@given(st.sets(st.integers(0, 300), min_size=1))
def test_a_list_of_ranges_expands_to_what_it_was_made_from(numbers):
    assert hosts.expand(f"n[{show_cores(tuple(sorted(numbers)))}]") == [f"n{number}" for number in sorted(numbers)]


@given(st.text("n[]-, 019", max_size=30))
@example("[1-20000]" * 100_000)
def test_any_host_list_gives_names_that_expand_no_further_or_a_message(text):
    try:
        names = hosts.expand(text)
    except ValueError as error:
        assert text in str(error)
    else:
        assert len(names) <= hosts.MOST_HOSTS
        assert all(hosts.expand(name) == [name] for name in names[:50] if "[" not in name)


@given(st.integers(0, 10**9), st.sampled_from(["{}", "{:,}", "{:.9e}", "{}.0"]), st.integers(0, 4))
def test_a_quantity_keeps_its_size_in_any_spelling(number, form, power):
    typed = f"{form.format(number)} {'kMGTP'[power]}FLOP/s"
    assert convert(typed, "GFLOP/s") == pytest.approx(number * 1000.0 ** (power - 2))
    with suppress(ValueError):  # a decimal comma
        assert convert(f"0,{number % 1000:03} W", "W") < 1


@given(st.lists(st.sampled_from(["0", "1", "7", "-1", "GPU-00000001", "MIG-x", "", " ", "٣"]), max_size=4))
def test_no_value_of_cuda_visible_devices_leaves_neither_a_card_nor_an_obstacle(words):
    cards = [machines.gpu(index).gpu for index in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", ",".join(words))
        visible, obstacles = probe._narrow(cards)
    named = {"0": "gpu:0", "1": "gpu:1", "GPU-00000001": "gpu:1"}
    assert {card.name for card in visible} == {named[word] for word in words if word in named}
    assert bool(obstacles) == (not visible or any(word.strip() and word not in named for word in words))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["gpu", "gpu:a100", "gpu:1g.5gb", "gpu:2080", "shard:a100", "mps"]),
            st.integers(0, 64),
            st.sampled_from(["", "(S:0)", "(S:0,1)", "(S:0-3)"]),
        )
    ),
    st.text("gpu:,()S019²", max_size=20),
)
def test_slurms_resources_count_gpus_alone_and_any_text_gives_a_count(resources, noise):
    listed = ",".join(f"{kind}:{count}{sockets}" for kind, count, sockets in resources) or "(null)"
    cards = sum(count for kind, count, _ in resources if kind.startswith("gpu"))
    assert sum(slurm.gpus_in(listed).values()) == cards
    assert all(kind.startswith("gpu") and count >= 0 for kind, count in slurm.gpus_in(noise).items())


@given(st.dictionaries(st.from_regex(r"x[a-z_]{0,8}", fullmatch=True), st.integers() | st.sampled_from(["a b", "a=b"])))
def test_options_as_tables_show_them_can_be_typed_back_with_set(options):
    typed = measure._options(option_words(show_options(options)))
    assert typed == {name: str(value) for name, value in options.items()}
