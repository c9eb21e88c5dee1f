"""Where a task stands against the store: which attempts count for it, and whether it needs more."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from seatrial.campaign.plan import Task
from seatrial.campaign.store import Store
from seatrial.model.key import changes
from seatrial.model.record import Metric, Record
from seatrial.model.system import System
from seatrial.model.units import show_duration

_CLOCK_SKEW = timedelta(minutes=10)


def across(repeats: Sequence[Metric]) -> Metric | None:
    """One metric for its repeats: each attempt's value is one sample, and a peak is the highest of all."""
    if len(repeats) < 2 or repeats[0].name.startswith("peak_"):
        return max(repeats, key=lambda metric: metric.value, default=None)
    last = repeats[-1]
    return Metric.of(last.name, last.unit, last.higher_is_better, last.participant, [each.value for each in repeats])


@dataclass(frozen=True)
class Standing:
    task: Task
    newest: Record | None
    passes: tuple[Record, ...]
    """The newest unexpired passes, up to the task's repeats. None count while a later attempt has not passed."""
    expired: str | None
    """Why the newest attempt no longer says that the hardware is sound."""
    waived: bool
    """The newest attempt failed, and every failure in it is excused."""
    banked: int = 0
    """Passes that count again as soon as the newest attempt, which came to nothing, has been made good."""

    @property
    def due(self) -> int:
        """Attempts that a run should make. A failure is a result, so it is not tried again until it is waived."""
        if self.newest and self.newest.status == "failed" and not self.waived:
            return 0
        return self.task.repeats - len(self.passes) - self.banked

    @property
    def counted(self) -> tuple[Record, ...]:
        """The attempts that its result is made of."""
        return self.passes or ((self.newest,) if self.newest else ())

    def metric(self, name: str, participant: int | None) -> Metric | None:
        return across([metric for record in self.counted if (metric := record.metric(name, participant))])


def _expiry(record: Record, max_age: float | None, systems: Mapping[str, System], now: datetime) -> str | None:
    if max_age is None:
        return None
    if any(each.status == "passed" and each.boot_id != systems[each.node].boot_id for each in record.participants):
        return "the node has rebooted since"
    if record.finished_at > now + _CLOCK_SKEW:
        return "it is dated in the future, so its age is unknown"
    if now - record.finished_at > timedelta(seconds=max_age):
        return f"it is more than {show_duration(max_age)} old"
    return None


def _is_waived(record: Record, store: Store) -> bool:
    failures = [each for each in record.participants if each.status == "failed"]
    return bool(failures) and all(store.waiver_for(record, each) for each in failures)


def standing(task: Task, store: Store, systems: Mapping[str, System], now: datetime) -> Standing:
    attempts = [each for each in store.attempts.get(task.key, ()) if each.attempt > store.lost.get(task.key, -1)]
    if not attempts:
        return Standing(task, None, (), None, False)
    # An attempt that came to nothing does not undo a failure before it.
    decided = next((each for each in reversed(attempts) if each.status in ("passed", "failed")), None)
    newest = decided if decided and decided.status == "failed" and not _is_waived(decided, store) else attempts[-1]
    expired = _expiry(newest, task.max_age, systems, now)
    passes = [each for each in attempts if each.status == "passed" and not _expiry(each, task.max_age, systems, now)]
    holds = newest.status == "passed" and not expired
    counted = tuple(passes[-task.repeats :]) if holds else ()
    banked = min(len(passes), task.repeats - 1) if decided is not newest and decided in passes else 0
    return Standing(task, newest, counted, expired, _is_waived(newest, store), banked)


def why_due(standing: Standing, earlier: Iterable[Record]) -> str:
    """Why a task will be measured. `earlier` holds records of the same workload and device."""
    newest, job = standing.newest, standing.task.job
    if newest is None:
        newest_first = sorted(earlier, key=lambda record: record.finished_at, reverse=True)[:50]
        nearest = min((changes(record.conditions, job.conditions) for record in newest_first), key=len, default=None)
        if not nearest:
            return "never measured"
        return "changed " + "; ".join(nearest[:3]) + (f"; and {len(nearest) - 3} more" if len(nearest) > 3 else "")
    if standing.waived:
        return "its failure was waived"
    if newest.status in ("error", "skipped"):
        return f"last time: {newest.reason}"
    if not standing.due:
        return "asked for again"
    if standing.expired:
        return f"its pass expired: {standing.expired}"
    return f"{len(standing.passes)} of {standing.task.repeats} repeats are done"
