"""Separates the runs in a log whose lines a launcher has labelled and interleaved."""

import re

_LABEL = re.compile(
    r""" \ {0,9} (?:
        \[ (?:[^\]\s]{1,100},)? (\d{1,6}) \] (?:<std(?:out|err)>:)?  # mpirun --tag-output, mpiexec -l
      | (\w[\w.-]{0,99}) : (?!\d)                                    # srun -l, pdsh, clush; not a time of day
    )""",
    re.VERBOSE,
)
_OF_A_RUN = re.compile(r"HPLinpack|NVIDIA accelerated|T/V\s|\|\|Ax-b\|\||proc'd:|Tested \d+ GPUs|Initialized device")


def _label(line: str) -> str:
    match = _LABEL.match(line)
    return (match[1] or match[2]) if match else ""


def streams(text: str) -> dict[str, str]:
    """The lines of each node or rank that ran something, and under "" the rest. One run alone stays as it is."""
    lines = text.split("\n")
    found: dict[str, list[str]] = {_label(line): [] for line in lines if _OF_A_RUN.search(line)}
    found.setdefault("", [])
    if len(found) < 3:
        return {"": text}
    for line in lines:
        found.get(_label(line), found[""]).append(line)
    return {label: "\n".join(own) for label, own in sorted(found.items())}
