"""A number with a unit, as in a limit: 45 TFLOP/s is 45,000 GFLOP/s."""

import re

_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18}
_FRACTIONS = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9}
_SMALL = re.compile(r"([muµμn]?)(W|J)|(?i:([muµμn]?)(s|secs?|seconds?))")
_DATA = re.compile(r"((?i:[kmgtpe]i?))?((?i:bits?|bytes?|b))((?i:/s(?:ec|econd)?)|ps)?(/.+)?")
_QUANTITY = re.compile(
    r"((?:[1-9]\d{0,2}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{0,30})?(?:e[+-]?\d{1,2})?)\s*([^\d,.].*)?", re.I
)


def _spelling(unit: str) -> str:
    return re.sub("[µμ]", "u", unit.lower()).replace("°", "").replace("flops", "flop/s").replace("/s/s", "/s")


def _of_data(unit: str, prefix: str, word: str, is_rate: bool, rest: str) -> dict[str, float]:
    if word == "b" and not prefix[:1].isupper():
        raise ValueError(f"'{unit}' could be in bits or bytes. Write limits and metrics' units like Gb/s or GB/s.")
    power = " kmgtpe".index(prefix[:1].lower() or " ")
    size = (1024.0 if len(prefix) == 2 else 1000.0) ** power / (8 if word == "b" or "i" in word.lower() else 1)
    return {"byte" + "/s" * is_rate + rest.lower(): size}


def _readings(unit: str) -> dict[str, float]:
    """What one of the unit may amount to, by base unit. Its first letter may be a prefix or not."""
    if data := _DATA.fullmatch(unit):
        return _of_data(unit, data[1] or "", data[2], bool(data[3]), data[4] or "")
    if small := _SMALL.fullmatch(unit):
        prefix, base = (part.lower() for part in small.groups() if part is not None)
        return {base[0]: _FRACTIONS[prefix]}
    prefix = unit[:1].upper() if unit[:1] in "gt" else unit[:1]
    return {_spelling(unit): 1.0} | ({_spelling(unit[1:]): _PREFIXES[prefix]} if prefix in _PREFIXES else {})


def convert(text: str, unit: str) -> float:
    """The quantity in `unit`. A bare number is in that unit already."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"'{text}' is not a quantity. Write it like '100 {unit}'.")
    number = float(match[1].replace(",", ""))
    typed, own = ("".join(each.split()) for each in (match[2] or unit, unit))
    if typed == own:
        return number
    given, wanted = _readings(typed), _readings(own)
    for base in wanted.keys() & given.keys():
        return number * given[base] / wanted[base]
    raise ValueError(f"'{text}' cannot be compared with a result in {unit}.")
