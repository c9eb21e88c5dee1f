"""Shows running jobs on standard error: a live table on a terminal, plain lines anywhere else."""

import time
from collections.abc import Sequence

from rich.live import Live
from rich.table import Table

from seatrial import workloads
from seatrial.analysis.evidence import subject_of
from seatrial.model.job import Job
from seatrial.model.messages import Lane
from seatrial.model.record import Record
from seatrial.model.units import show_duration, show_number
from seatrial.report.terminal import console, table, text

_HEADER = ("node", "device", "workload", "stage", "rate", "errors", "temp", "power", "clock", "left")
_PLAIN_EVERY = 10


def _cells(job: Job, lane: Lane) -> tuple[str, ...]:
    def reading(name: str, unit: str) -> str:
        return f"{lane.sensors[name]:.0f} {unit}" if name in lane.sensors else ""

    return (
        *(lane.node, lane.device, job.workload, lane.stage),
        f"{show_number(lane.rate)} {workloads.of(job).unit}" if lane.rate else "",
        "" if lane.errors is None else f"{lane.errors:,}",
        *(reading("temperature", "°C"), reading("power", "W"), reading("clock", "MHz")),
        "" if lane.seconds_left is None else show_duration(round(lane.seconds_left)),
    )


def _where(job: Job) -> str:
    nodes = "+".join(job.nodes) if len(job.nodes) < 5 else f"{len(job.nodes)} nodes"
    return f"{nodes} {'+'.join(dict.fromkeys(seat.device.name for seat in job.seats))}"


class Display:
    """Any thread may call this."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._lines: dict[int, list[tuple[str, ...]]] = {}
        self._printed: dict[int, float] = {}
        self._live = Live(console=self._console, transient=True, get_renderable=self._table, redirect_stdout=False)

    def _table(self) -> Table:
        lines = [line for own in list(self._lines.values()) for line in own]
        lines.sort(key=lambda line: line[5] in ("", "0"))  # a card with errors stays in sight on a full screen
        # The line that announced the job has named what all rows share, and 80 columns have no room for it.
        shared = [column for column in (0, 2) if len({line[column] for line in lines}) == 1]
        shown = [["" if column in shared else cell for column, cell in enumerate(line)] for line in lines]
        return table(_HEADER, shown[: self._console.height], numbers=_HEADER[4:])

    def say(self, words: str, like: str | None = None) -> None:
        self._console.print(text(words, like), soft_wrap=True)

    def started(self, job: Job, why: str = "") -> None:
        self._printed[id(job)] = time.monotonic()
        self.say(f"{_where(job)}: {subject_of(job)}" + (f" ({why})" if why else ""))
        if self._console.is_terminal:
            self._live.start()

    def update(self, job: Job, lanes: Sequence[Lane]) -> None:
        self._lines[id(job)] = [_cells(job, lane) for lane in lanes]
        if not self._console.is_terminal and time.monotonic() > self._printed[id(job)] + _PLAIN_EVERY:
            self._printed[id(job)] = time.monotonic()
            for cells in self._lines[id(job)]:
                named = (f"{name} {cell}" for name, cell in zip(_HEADER[4:], cells[4:], strict=True) if cell)
                self.say(f"  {cells[0]} {cells[1]}: {', '.join((cells[3], *named))}")

    def finished(self, job: Job, record: Record) -> None:
        self._lines.pop(id(job), None)
        took = show_duration((record.finished_at - record.started_at).total_seconds())
        outcome = record.reason or f"{show_number(record.metrics[0].value)} {record.metrics[0].unit}"
        self.say(f"  {_where(job)}: {record.status} in {took}: {outcome}", like=record.status)

    def close(self) -> None:
        self._live.stop()
