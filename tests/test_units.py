from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from seatrial.model import stats
from seatrial.model.key import show_cores
from seatrial.model.quantity import convert
from seatrial.model.units import memory_bytes, parse_count, parse_duration, parse_memory, show_duration


@pytest.mark.parametrize(
    ("parse", "cases"),
    [
        (
            parse_count,
            {
                "1e5": 10**5,
                "131,072": 131072,
                "1_000": 1000,
                "64k": 64000,
                "64Ki": 65536,
                "1.5M": 1_500_000,
                2.0: 2,
                "010": 10,
            },
        ),
        (
            parse_duration,
            {
                "90": 90,
                "90s": 90,
                "10m": 600,
                "10 MIN": 600,
                "1h30m": 5400,
                "1.5 hours": 5400,
                "250ms": 0.25,
                "1e3": 1000,
            },
        ),
        (parse_memory, {"80%": "80%", "80.0 %": "80%", "4GiB": f"{2**32} B", "4 gb": "4000000000 B", "12 B": "12 B"}),
    ],
)
def test_values_as_people_type_them(parse, cases):
    assert {typed: parse(typed) for typed in cases} == cases


@pytest.mark.parametrize(
    ("parse", "cases"),
    [
        (parse_count, ["", "-1", "1.5", "1.000", "1,5", "nan", "inf", "1e99", True, "ten", "1 2"]),
        (parse_duration, ["", "10x", "-5s", "1:30", "m", "1h30", "nan", "1e99", "1 2s"]),
        (parse_memory, ["80", "1e99 TB", "0%", "101%", "GB", "4 apples"]),
    ],
)
def test_ambiguous_or_senseless_values_are_refused_by_name(parse, cases):
    for typed in cases:
        with pytest.raises(ValueError, match=f"'{typed}'"):
            parse(typed)


@given(st.text("0123456789.,eE+-_ %kKMGiBsmh", max_size=12) | st.text())
def test_parsers_take_back_their_own_answers_and_raise_nothing_else(text):
    for parse in (parse_count, parse_duration, parse_memory):
        try:
            value = parse(text)
        except ValueError:
            continue
        assert parse(value) == value
    with suppress(ValueError):
        assert convert(text, "GFLOP/s") >= 0


@given(st.integers(0, 10**7))
def test_shown_durations_can_be_typed_back(seconds):
    assert parse_duration(show_duration(seconds)) == seconds


def test_memory_is_a_share_or_an_amount():
    assert [memory_bytes(parse_memory(typed), 1000) for typed in ("80%", "1kB")] == [800, 1000]


def test_limits_convert_between_prefixes_but_not_between_units():
    assert convert("45 TFLOP/s", "GFLOP/s") == convert("45 tflops", "GFLOP/s") == convert("45,000", "GFLOP/s") == 45000
    assert convert("3.3 T interactions/s", "G interactions/s") == 3300
    assert (convert("85 C", "°C"), convert("0.7kW", "W"), convert("2 k steps/s", "steps/s")) == (85, 700, 2000)
    assert convert("100 Gb/s", "GB/s") == convert("100 Gbps", "GB/s") == convert("12.5 GB/s", "GB/s") == 12.5
    assert convert("5 µs", "us") == 5
    with pytest.raises(ValueError, match="'gb/s' could be in bits or bytes"):
        convert("100 gb/s", "GB/s")
    for text in ("100 Gb/s", "45 W", "fast", "45 mFLOP/s", "4,5 TFLOP/s"):
        with pytest.raises(ValueError, match=text):
            convert(text, "GFLOP/s")


@given(st.lists(st.floats(1, 100), min_size=2, max_size=60, unique=True))
def test_the_interval_agrees_with_scipy(samples):
    expected = reference.t.ppf(0.975, len(samples) - 1) * np.std(samples, ddof=1) / len(samples) ** 0.5
    assert stats.half_width(samples) == pytest.approx(expected, rel=1e-3, abs=1e-9)


def test_scatter_and_drift_are_unsteady():
    assert not stats.is_unsteady([100, 101, 99, 100.5])
    assert stats.is_unsteady([100, 110, 90, 100])
    assert stats.is_unsteady([102] * 10 + [98] * 10)


def test_cores_are_shown_as_ranges():
    assert show_cores((0, 1, 2, 3, 8, 10, 11)) == "0-3,8,10-11"


SIZES = {"B/s": 1, "MB/s": 1e6, "GB/s": 1e9, "GBytes/sec": 1e9, "MiB/s": 2**20, "GiB/s": 2**30}
SIZES |= {"bit/s": 1 / 8, "kbit/s": 125, "Mbps": 125e3, "Gb/s": 125e6, "Gbits/sec": 125e6, "Gb/second": 125e6}
TIMES = {"s": 1, "seconds": 1, "ms": 1e-3, "MS": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}


@pytest.mark.parametrize(
    "worth", [SIZES, TIMES, {"Gb/s/core": 1, "GB/sec/core": 8}, {"mW": 1e-3, "W": 1, "kW": 1e3, "MW": 1e6}]
)
def test_a_limit_keeps_its_size_between_any_two_units_of_a_kind(worth):
    for typed, unit in product(worth, repeat=2):
        assert convert(f"190 {typed}", unit) == pytest.approx(190 * worth[typed] / worth[unit]), (typed, unit)
        assert convert("190", unit) == 190
