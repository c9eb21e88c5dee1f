"""What the supervisor has heard from one measuring process, and the outcome that follows from it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.model.outcome import Check, Progress, Vital
from seatrial.model.record import Status
from seatrial.model.units import show_duration
from seatrial.node.events import Crash, Event, Sample, Stage
from seatrial.node.telemetry import Trace

INTERRUPTED = "interrupted"
LONGEST_SILENCE = 300
"""After this many seconds a burn that has stopped reporting is given up, however long it was to last."""


class Outcome(NamedTuple):
    status: Status
    reason: str | None = None
    wrong: bool = False
    broke: bool = False
    """It hung or crashed under load, in a way that the device may have caused."""


@dataclass
class Account:
    """Times are seconds from the start of the job."""

    must_report: bool
    stage: Stage = "starting"
    samples: list[Sample] = field(default_factory=list)
    progress: Progress | None = None
    rates: list[float] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)
    wrong: str | None = None
    crash: Crash | None = None
    facts: dict[str, str] = field(default_factory=dict)
    vitals: tuple[Vital, ...] = ()
    stage_began: float = 0
    last_heard: float = 0
    longest_silence: float = 0
    given_up: bool = False
    shortage: str | None = None
    """A lack of memory that was seen while it was silent."""

    def hear(self, event: Event, now: float) -> None:
        if self.is_over:
            return
        if self.is_under_load:
            self.longest_silence = max(self.longest_silence, now - self.last_heard)
        self.last_heard, self.shortage = now, None
        if event.stage:
            self.stage, self.stage_began, self.progress = event.stage, now, None
        if event.progress:
            self.progress = event.progress
            if event.progress.rate is not None:
                self.rates.append(event.progress.rate)
                self.trace.add(now, event.progress.rate)
        if event.sample:
            self.samples.append(event.sample)
        self.wrong = self.wrong or event.wrong
        self.crash = event.crash
        self.facts, self.vitals = event.facts or self.facts, event.vitals

    @property
    def is_over(self) -> bool:
        return self.stage == "done" or self.crash is not None or self.given_up

    @property
    def is_under_load(self) -> bool:
        return self.stage in ("preparing", "running", "checking")

    @property
    def check(self) -> Check | None:
        """The last sample's, unless a wrong result was reported that it does not reflect."""
        last = self.samples[-1].check if self.samples else None
        return Check(passed=False, detail=self.wrong) if self.wrong and (not last or last.passed) else last

    @property
    def rate(self) -> float | None:
        """The latest, for the live view."""
        return self.samples[-1].rate if self.samples else self.rates[-1] if self.rates else None

    def seconds_left(self, now: float) -> float | None:
        if not self.progress or self.progress.fraction <= 0 or self.is_over:
            return None
        expected = (self.last_heard - self.stage_began) / self.progress.fraction
        return max(expected - (now - self.stage_began), 0)

    def outcome(self, rank: int, now: float, interrupted: bool) -> Outcome:
        if self.check and not self.check.passed:
            if self.check.suspects and rank not in self.check.suspects:
                return Outcome("error", f"stopped by a wrong result elsewhere: {self.check.detail}")
            return Outcome("failed", f"wrong result: {self.check.detail}", wrong=True)
        if self.stage == "done":
            return Outcome("passed")
        if self.crash and self.crash.is_plain:
            return Outcome("error", self.crash.message)
        if self.crash:
            broke = self.crash.by_device and self.is_under_load
            return Outcome("error", f"crashed while {self.stage}: {self.crash.message}", broke=broke)
        # Only a process that used to report and then fell silent has hung. Any other may just be slow.
        silence, short = now - self.last_heard, f"; {self.shortage}" if self.shortage else ""
        used_to_report = self.must_report or bool(self.samples or self.progress)
        if self.is_under_load and used_to_report and silence > max(30 if interrupted else 2, 5 * self.longest_silence):
            return Outcome(
                "error", f"hung while {self.stage}: silent for {show_duration(silence)}{short}", broke=not short
            )
        if interrupted:
            return Outcome("error", INTERRUPTED)
        late = f"still {self.stage} at the time limit, after {show_duration(now)}"
        return Outcome("error", late + (short or ". Raise `timeout`"))
