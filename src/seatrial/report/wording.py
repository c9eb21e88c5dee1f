"""Phrases that the terminal and the page share."""

from collections.abc import Iterable, Sequence

from seatrial.analysis.rows import AT_ONCE, Measurement, option_words
from seatrial.model.units import show_bytes, show_number

SELF_CHECKED = "checked by itself"
_PROPERTIES = {
    **{"cpu": "CPU", "simd": "SIMD", "bios": "BIOS", "os": "OS", "vbios": "VBIOS", "cuda": "CUDA", "ecc": "ECC"},
    **{"mig": "MIG", "nvlinks": "NVLinks", "pcie_generation": "PCIe generation", "pcie_width": "PCIe lanes"},
    **{"cuda_cores": "CUDA cores", "cpu_quota": "CPU quota", "model": "GPU", "memory": "GPU memory"},
    **{"power_limit_w": "power limit", "licensed": "vGPU licence", "capability": "compute capability"},
}


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def some(names: Iterable[object], most: int = 3) -> str:
    """a, b, c and 5 more."""
    distinct = list(dict.fromkeys(map(str, names)))
    if len(distinct) > most + 1:
        distinct[most:] = [f"{len(distinct) - most:,} more"]
    return " and ".join(filter(None, (", ".join(distinct[:-1]), *distinct[-1:])))


def show_value(row: Measurement) -> str:
    return "" if row.value is None else f"{show_number(row.value)} {row.unit}"


def show_interval(row: Measurement) -> str:
    if not row.value or row.ci_high is None:
        return ""
    return show_spread(row.value, row.ci_high) + (" unsteady" if row.unsteady else "")


def show_spread(value: float, high: float) -> str:
    return f"±{high / value - 1:.{1 if high > 1.001 * value else 2}%}"


def show_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"


def show_share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def show_change(change: float | None) -> str:
    return "" if change is None else f"{change:+z,.1%}"


def show_direction(row: Measurement) -> str:
    return f"{row.unit}, {'higher' if row.higher_is_better else 'lower'} is better"


def split_options(rows: Sequence[Measurement]) -> tuple[str, list[str]]:
    """The options that all of one workload's rows have, and what each has besides."""
    lists = {options: option_words(options) for options in dict.fromkeys(row.options for row in rows)}
    shared = set.intersection(*map(set, lists.values()))
    own = {options: " ".join(word for word in words if word not in shared) for options, words in lists.items()}
    return " ".join(word for word in lists[rows[0].options] if word in shared), [own[row.options] for row in rows]


def show_device(row: Measurement) -> str:
    return f"all {row.devices}" if row.devices > 1 else row.device


def show_problem(row: Measurement, options: str) -> str:
    """`options`, and the company that the row's device had, where that sets it apart."""
    company = row.kind if row.devices > 1 else AT_ONCE.strip() if row.kind.endswith(AT_ONCE) else ""
    return " · ".join(filter(None, (options, company)))


def show_place(row: Measurement) -> str:
    return f"{some(row.node.split('+'))} {row.device}" if row.devices == 1 else some(row.node.split("+"))


def show_property(name: str) -> str:
    return _PROPERTIES.get(name) or name.removesuffix("_mhz").replace("_", " ")


def show_setting(name: str, value: str) -> str:
    """A value of a column of systems.csv."""
    if not value:
        return "not given" if name.startswith(("label_", "price", "condition", "environment", "image")) else "unknown"
    if name.startswith("label_"):
        return value
    if name.endswith("memory"):
        return show_bytes(float(value))
    if name == "price" or name.endswith(("_mhz", "_w")):
        return show_number(float(value)) + {"mhz": " MHz", "w": " W"}.get(name.rpartition("_")[2], "")
    return {"True": "yes", "False": "no"}.get(value, value)
