"""What a workload declares. Timing, repeats, telemetry and records are the business of `seatrial.node`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar, get_origin

from pydantic import AfterValidator, ValidationInfo, field_validator

from seatrial.model.base import Frozen
from seatrial.model.job import Seat
from seatrial.model.outcome import Check, Figure, Progress, Vital
from seatrial.model.system import Device

WITH_TRANSFERS = "rate_with_transfers"
"""The metric of a GPU's rate when each step starts and ends in the host's memory."""


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


InputFile = Annotated[Path, AfterValidator(_beside_config)]
"""A file that a config names relative to itself. If the plan keeps it, its content is keyed and sent to the node."""


class Options(Frozen):
    """A workload's settings. Give each a `description`. One that defaults to None is automatic, typed as `auto`."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: object, info: ValidationInfo) -> object:
        option = cls.model_fields[info.field_name or ""]
        if not isinstance(value, str):
            return value
        if value.lower() == "auto" and option.default is None:
            return None
        return value.lower() if get_origin(option.annotation) is Literal else value


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Problem(Generic[OptionsT]):
    """One job to be: resolved options, which are part of its key, and a seat for each process."""

    options: OptionsT
    seats: tuple[Seat, ...]
    seconds: float = 0
    """A generous estimate of a long step, which extends the default time limit."""


@dataclass(frozen=True)
class Context:
    """A process's place in its job. It is already bound to its cores, and its GPU is CUDA device 0."""

    seats: tuple[Seat, ...]
    rank: int = 0
    report: Callable[[Progress], None] = lambda progress: None
    """Says where a long step stands. Call it a few times a second at most, and at least every few seconds."""
    fail: Callable[[str], None] = lambda evidence: None
    """Records a wrong result at once, so that a later hang or Ctrl-C cannot hide it."""

    @property
    def seat(self) -> Seat:
        return self.seats[self.rank]


class NoResult(Exception):
    """The work gave nothing to judge, through no fault of the device. The message is the reason."""


class Trial(ABC):
    """A problem set up on a device. Each sample is `prepare`, `run` under the clock, then `check`."""

    def warm_up(self) -> None:
        """Compile and load whatever `run` needs."""
        self.prepare()
        self.run(1)

    @abstractmethod
    def prepare(self) -> None:
        """Restore the input and spoil the output, so that work left undone cannot pass."""

    @abstractmethod
    def run(self, steps: int) -> float:
        """Do `steps` steps, wait until the device is done, and return the work as headline unit times seconds."""

    @abstractmethod
    def check(self) -> Check:
        """Compare what the last `run` wrote with a reference that does not depend on the code or device under test."""

    @abstractmethod
    def output(self) -> Any:
        """The NumPy or CuPy array, not a copy, that `check` will read. Tests corrupt it."""

    def figures(self) -> Sequence[Figure]:
        """Further results of the last sample."""
        return ()

    def asides(self) -> Sequence["Aside"]:
        """Further things to time and check after each sample."""
        return ()

    def vitals(self) -> Sequence[Vital]:
        """Signs of this process's device's health that only the workload can see."""
        return ()

    def facts(self) -> dict[str, str]:
        """Choices made at run time that a reader needs, such as the library or the transport."""
        return {}


@dataclass(frozen=True)
class Aside:
    """A trial whose result stands beside the headline as the metric `name`."""

    name: str
    unit: str
    trial: Trial
    is_time: bool = False
    """The result is the time for a unit of work, and not the work in a unit of time."""


@dataclass(frozen=True)
class Demand:
    """What one step is worth, and the least that it asks of a device. This places a result on the roofline."""

    work: float
    """As headline unit times seconds."""
    operations: float
    """With a multiply-add as two."""
    traffic: float
    """Bytes to and from the device's memory."""
    is_fp32: bool = True
    """Whether the rate of fp32 bounds the operations, as it does those on 32-bit integers."""


@dataclass(frozen=True)
class Workload(Generic[OptionsT]):
    """The `WORKLOAD` of a package. Importing that package must not import NumPy, CuPy or MPI: `start` does."""

    name: str
    summary: str
    version: int
    """Rises when a change, tuning included, makes the numbers incomparable."""
    unit: str
    options: type[OptionsT]
    plan: Callable[[OptionsT, Sequence[Device]], Sequence[Problem[OptionsT]]]
    """The jobs for a node's selected devices, sized from total memory. Raises OptionError for what cannot fit."""
    start: Callable[[OptionsT, Context], Trial]
    pace: Literal["batched", "brief", "stepwise", "once"] = "batched"
    """Short steps are batched into a sample. A brief workload's are too, but it takes a fifth of the budget and has
    no sample for the power sensor. A stepwise sample is one step, and a long one is not repeated."""
    small: Mapping[str, object] = field(default_factory=dict)
    """Options for a quick problem of an odd size. Tests run it, and corrupt its output."""
    metrics: Mapping[str, str] = field(default_factory=dict)
    """The unit of each figure and aside, by name, so that a config can set a limit on it."""
    needs: str | None = None
    """What a node lacks when `plan` gives no job for it, if that can happen."""
    suites: tuple[str, ...] = ()
    sweep: Mapping[str, object] = field(default_factory=dict)
    """The options that a suite runs it with, as in a config."""
    demand: Callable[[OptionsT], Demand] | None = None
    """Of resolved options."""
    roof: Literal["traffic", "operations"] | None = None
    """The part of a demand whose limit it measures, with its default options."""
    apart: tuple[str, ...] = ()
    """Options that make another benchmark of it. Their values never share a table or a limit."""
    mpi: bool = False
    """The seats share one result, as MPI ranks or under one command. Otherwise each works alone, all at once."""
    across: bool = False
    """Unless the config says otherwise, one job spans all the nodes."""
    health: bool = False
    """The result says that the hardware is sound: its counters are judged, and a pass expires."""


def on_each_device(
    resolve: Callable[[OptionsT, Device], OptionsT],
) -> Callable[[OptionsT, Sequence[Device]], list[Problem[OptionsT]]]:
    """The plan of a workload that measures one device at a time."""
    return lambda options, devices: [Problem(resolve(options, device), (Seat.whole(device),)) for device in devices]
