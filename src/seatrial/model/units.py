"""Counts, durations and amounts of memory as people type them, and back into words."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

_NUMBER = r"(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[+-]?\d{1,2})?"
_MULTIPLES = {"": 1} | {p + i: b ** (n + 1) for n, p in enumerate("kmgt") for i, b in (("", 1000), ("i", 1024))}
_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for name in names.split()
}
LONGEST = 3650 * 86400


def _squeeze(value: object) -> str:
    """Lower case, with no space but one between digits, which no pattern accepts."""
    return re.sub(r"(?<!\d) | (?!\d)|_", "", " ".join(str(value).lower().split()))


def parse_count(value: object) -> int:
    """A whole number from 131072, 131,072, 1e5, 64k (64,000) or 64Ki (65,536)."""
    text = _squeeze(value)
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    if re.fullmatch(r"\d{1,3}\.\d{3}", text):
        raise ValueError(f"'{value}' could be a fraction or thousands. Write it without the point.")
    match = re.fullmatch(rf"({_NUMBER})([kmgt]i?)?", text)
    count = Decimal(match[1]) * _MULTIPLES[match[2] or ""] if match else None
    if count is None or count != count.to_integral_value():
        raise ValueError(f"'{value}' is not a whole number from 0 up. Write it like 131072, 1e5 or 64k.")
    if count >= 2**63:
        raise ValueError(f"'{value}' is too large. The limit is 9e18.")
    return int(count)


def parse_duration(value: object) -> float:
    """Seconds from 90, 90s, 10m, 1.5 hours or 1h30m."""
    text = _squeeze(value)
    if re.fullmatch(_NUMBER, text):
        text += "s"
    parts = re.findall(rf"({_NUMBER})([a-z]+)", text) if len(text) < 100 else []
    if not parts or "".join(map("".join, parts)) != text or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"'{value}' is not a duration. Write it like 90s, 10m or 1h30m.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds > LONGEST:
        raise ValueError(f"'{value}' is too long. The limit is {LONGEST // 86400} days.")
    return seconds


def parse_memory(value: object) -> str:
    """One spelling for a share ('80%') or an amount ('4294967296 B') of memory."""
    text = _squeeze(value)
    if match := re.fullmatch(rf"({_NUMBER})%", text):
        if not 0 < float(match[1]) <= 100:
            raise ValueError(f"'{value}' is not a share of memory. Give more than 0% and at most 100%.")
        return f"{float(match[1]):g}%"
    match = re.fullmatch(rf"({_NUMBER})(?:([kmgt]i?)b?|b)", text)
    if not match:
        raise ValueError(f"'{value}' is not an amount of memory. Write it like 80%, 512MiB or 4GB.")
    if (amount := int(Decimal(match[1]) * _MULTIPLES[match[2] or ""])) >= 2**63:
        raise ValueError(f"'{value}' is too large. The limit is 9e18 B.")
    return f"{amount} B"


def memory_bytes(amount: str, whole: int) -> int:
    """The bytes that a parsed amount stands for, where 100% is `whole`."""
    return int(whole * float(amount[:-1]) / 100) if amount.endswith("%") else int(amount.removesuffix(" B"))


def show_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def show_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.3g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def show_number(value: float) -> str:
    """Four significant digits, with thousands grouped."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


_TYPED = WithJsonSchema({"type": ["number", "string"]}, mode="validation")
Count = Annotated[int, BeforeValidator(parse_count), _TYPED]
Duration = Annotated[float, BeforeValidator(parse_duration), _TYPED]
Memory = Annotated[str, BeforeValidator(parse_memory)]
