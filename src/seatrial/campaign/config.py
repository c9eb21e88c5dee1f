"""What a campaign's config may say."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from seatrial.campaign.judging import Outliers, OverheadRule, ReferenceChoice, ReferenceSetting, ScoreRule
from seatrial.campaign.suites import spell_out
from seatrial.model.base import Frozen, Scalar, suggest
from seatrial.model.job import Sampling
from seatrial.model.record import HEADLINE, READINGS
from seatrial.model.units import Count, Duration, Memory

RESERVED = ("store", "pending", "logs", "probes", "waivers", "sites", "imports", "materials")
"""Folders in the results that are not campaigns."""


def check_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError(f"'{text}' cannot be a name. Start with a letter or digit, and use only those and . _ -")
    return text


def _device(text: str) -> str:
    word = text.strip().lower()
    if not re.fullmatch(r"cpu|gpu(:\d+(\.\d+)?)?|(gpu|mig)-[0-9a-f-]+", word):
        raise ValueError(f"'{text}' is not a device. {suggest(word, ('cpu', 'gpu', 'gpu:0', 'GPU-<UUID>'))}")
    return word


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"'{name}' cannot be the name of an environment variable.")
    return name


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("this must be one line of plain text.")
    return text


def _as_list(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _or_empty(value: object) -> object:
    return {} if value is None else value


Name = Annotated[str, AfterValidator(check_name)]
DeviceWord = Annotated[str, AfterValidator(_device)]
Devices = Annotated[list[DeviceWord], Field(min_length=1), BeforeValidator(_as_list, str | list[str])]
Line = Annotated[str, AfterValidator(_one_line)]
Environment = dict[Annotated[str, AfterValidator(_variable)], Line]
Runtime = Annotated[Literal["native", "apptainer", "docker"], BeforeValidator(_lower)]
Seconds = Annotated[Duration, Field(gt=0)]
Repeats = Annotated[Count, Field(ge=1, le=1000)]


class Expect(Frozen):
    """What a node should have. Links and memory may be better than this."""

    gpus: Count | None = Field(None, description="The number of cards.")
    model: str | None = Field(None, description="Text in each card's name, such as H100.")
    memory: Memory | None = Field(None, description="Each card's memory as sold. The driver may keep a tenth.")
    pcie_generation: Count | None = None
    pcie_width: Count | None = None
    nvlinks: Count | None = Field(None, description="NVLinks up on each card.")

    @field_validator("memory")
    @classmethod
    def _is_amount(cls, memory: str | None) -> str | None:
        if memory and memory.endswith("%"):
            raise ValueError("give an amount, such as 80GB.")
        return memory


class Node(Frozen):
    """One node, or each of a range such as gpu[01-04]."""

    via: Annotated[Literal["local", "ssh", "slurm"], BeforeValidator(_lower)] = "local"
    host: str | None = Field(None, description="What SSH or Slurm calls it, if not its name. A range for a range.")
    address: str | None = Field(None, description="Where other nodes reach it, if not where SSH did or by host name.")
    runtime: Runtime | None = Field(None, description="In place of the campaign's.")
    devices: Devices | None = Field(None, description="In place of the campaign's.")
    python: Line | None = Field(None, description="An interpreter there that has the node's packages.")
    environment: Environment = Field({}, description="Added to the campaign's.")
    labels: dict[str, str] = {}
    price: Annotated[float, Field(gt=0)] | None = None
    expect: Expect = Expect()

    partition: Name | None = Field(None, description="By default the node's own.")
    every_node: bool = Field(False, description="Stand for every node of the partition.")
    account: Name | None = None
    qos: Name | None = None
    reservation: Name | None = None
    gpus: Count | None = Field(None, description="How many to ask Slurm for. By default all that the node has.")
    time: Seconds | None = Field(
        None, description="The Slurm job's limit. By default an hour more than 1.5 times what its burns need."
    )

    @model_validator(mode="after")
    def _fits_route(self) -> Self:
        for field in ("partition", "every_node", "account", "qos", "reservation", "gpus", "time"):
            if self.via != "slurm" and field in self.model_fields_set:
                raise ValueError(
                    f"`{field}` is for `via: slurm`." + " Did you mean `expect: {gpus: N}`?" * (field == "gpus")
                )
        if self.via == "local" and self.host:
            raise ValueError("`host` needs `via: ssh` or `via: slurm`.")
        return self

    @property
    def is_plain(self) -> bool:
        """This machine with this installation, so that nothing needs building, sending or queueing."""
        return self.via == "local" and self.runtime == "native"


class ImageSettings(Frozen):
    ready: Line | None = Field(None, description="A .sif file or a Docker image to use, in place of building one.")
    base: Line | None = Field(None, description="Another base with Python 3.11 or newer, or `debian` for no registry.")
    flavour: Literal["cpu", "cuda12", "cuda13"] | None = Field(None, description="By default what suits each node.")


class Limit(Frozen):
    """A bound on every result that it matches."""

    workload: str
    metric: str = Field(HEADLINE, description=f"One of {HEADLINE}, {', '.join(READINGS)}, or a command's own.")
    device: DeviceWord | None = None
    node: str | None = None
    options: dict[str, Scalar] = {}
    min: str | None = Field(None, coerce_numbers_to_str=True)
    max: str | None = Field(None, coerce_numbers_to_str=True)

    @field_validator("options", mode="before")
    @classmethod
    def _has_no_sweep(cls, options: object) -> object:
        for name, value in options.items() if isinstance(options, dict) else ():
            if isinstance(value, list):
                raise ValueError(f"a limit takes one {name}. Write a limit for each, or leave it out to cover all.")
        return options

    @model_validator(mode="after")
    def _has_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a limit needs `min` or `max`.")
        return self


class Handling(Frozen):
    """What any workload takes beside its own options. None of it is swept, or part of a key."""

    timeout: Seconds | None = Field(
        None, description="For one attempt. By default 10 minutes more than twice the expected time."
    )
    repeats: Repeats | None = Field(None, description="In place of the campaign's.")
    devices: Devices | None = Field(None, description="Narrows the node's devices for this workload.")
    nodes: str | list[str] | None = Field(None, description="Names and ranges of the nodes to run on. By default all.")
    across: bool | None = Field(None, description="Make one job that spans the nodes, in place of one on each.")
    together: bool = Field(False, description="Also run on all of a node's GPUs at once.")
    optional: bool = Field(False, description="Leave it out on a node that has no device for it, as suites do.")


class Config(Frozen):
    """A Seatrial campaign."""

    campaign: Name = "default"
    site: Name = "local"
    condition: str | None = Field(None, description="Names what no probe sees. A new name measures afresh.")
    runtime: Runtime = "native"
    image: Annotated[ImageSettings, BeforeValidator(lambda v: {"ready": v} if isinstance(v, str) else v)] = (
        ImageSettings()
    )
    environment: Environment = Field({}, description="Variables for every job. An image sees no others.")
    devices: Devices | None = Field(None, description="cpu, gpu, gpu:N or a UUID. By default all that a node has.")
    nodes: dict[str, Annotated[Node, BeforeValidator(_or_empty)]] = Field({}, description="By default this machine.")
    workloads: dict[str, Any] = Field(min_length=1)
    sampling: Sampling = Sampling()
    repeats: Repeats = Field(1, description="Passed attempts wanted for each job, each a process of its own.")
    max_age: Seconds = Field(86400.0, description="How long a burn's pass holds.")
    wait: Duration = Field(120.0, description="How long a job waits for a busy node or card.")
    queue_timeout: Seconds = Field(3600.0, description="How long a node may wait in Slurm's queue.")
    limits: list[Limit] = []
    outliers: Outliers = Outliers()
    reference: ReferenceSetting = ReferenceChoice()
    score: ScoreRule | None = None
    overhead: OverheadRule | None = None

    @field_validator("workloads", mode="before")
    @classmethod
    def _by_name(cls, value: object) -> object:
        names = _as_list(value)
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            value = {name.strip(): None for name in names}
        return spell_out(value, Handling.model_fields) if isinstance(value, dict) else value

    @field_validator("campaign")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if name.lower() in RESERVED:
            raise ValueError(f"the results folder uses '{name}' itself. Choose another name.")
        return name
