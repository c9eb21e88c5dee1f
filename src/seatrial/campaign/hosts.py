"""Host ranges, as Slurm and pdsh write them: gpu[01-04,07], rack[1-2]-n[1-8]."""

import re
from itertools import product

MOST_HOSTS = 20_000


def _numbers(listed: str, text: str) -> list[str]:
    numbers: list[str] = []
    for part in listed.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part, re.ASCII)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"'{text}' is not a host range. Write it like gpu[01-04,07].")
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        if len(numbers) + len(span) > MOST_HOSTS:
            raise ValueError(f"'{text}' names more than {MOST_HOSTS:,} hosts.")
        numbers += (str(number).zfill(len(match[1])) for number in span)
    return numbers


def expand(text: str) -> list[str]:
    """Every name in a list of names and ranges, which commas or spaces separate."""
    names: list[str] = []
    for word in re.findall(r"(?:\[[^\[\]]*\]|[^\s,])+", text):
        choices, count = [], 1
        for index, piece in enumerate(re.split(r"\[([^\[\]]*)\]", word)):
            choices.append(_numbers(piece, text) if index % 2 else [piece])
            if len(names) + (count := count * len(choices[-1])) > MOST_HOSTS:
                raise ValueError(f"'{text}' names more than {MOST_HOSTS:,} hosts.")
        names += map("".join, product(*choices))
    return names
