"""A number with a unit, as in a limit: 45 TFLOP/s is 45,000 GFLOP/s."""

import re

_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18}
_QUANTITY = re.compile(
    r"((?:[1-9]\d{0,2}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{0,30})?(?:e[+-]?\d{1,2})?)\s*([^\d,.].*)?", re.I
)


def _spelling(unit: str) -> str:
    return re.sub("[µμ]", "u", unit.lower()).replace("°", "").replace("flops", "flop/s").replace("/s/s", "/s")


def _readings(unit: str) -> dict[str, float]:
    """The unit as it stands and, if it starts with what may be a prefix, without it."""
    unit = "".join(unit.split())
    prefix = unit[:1].upper() if unit[:1] in "gt" else unit[:1]
    return {_spelling(unit): 1.0} | ({_spelling(unit[1:]): _PREFIXES[prefix]} if prefix in _PREFIXES else {})


def convert(text: str, unit: str) -> float:
    """The quantity in `unit`. A bare number is in that unit already."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"'{text}' is not a quantity. Write it like '100 {unit}'.")
    number, typed = float(match[1].replace(",", "")), "".join((match[2] or unit).split())
    if re.fullmatch(r"[kmgt]?b(/s|ps)", typed):
        raise ValueError(f"'{text}' could be bits or bytes. Write Gb/s or GB/s.")
    if bits := re.fullmatch(r"([kKMGT]?)b(?:it)?(?:/s|ps)", typed):  # links are sold in bits
        number, typed = number / 8, f"{bits[1]}B/s"
    given, wanted = _readings(typed), _readings(unit)
    for base in wanted.keys() & given.keys():
        return number * given[base] / wanted[base]
    raise ValueError(f"'{text}' cannot be compared with a result in {unit}.")
