"""Immutable, strictly keyed data, and the errors that users can mend."""

import errno
import signal
import time
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import cache

from pydantic import BaseModel, ConfigDict

Scalar = bool | int | float | str | None


@cache
def _every_field(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields)


class Frozen(BaseModel):
    # Validators are built on first use: a measuring process needs few of them and must start quickly.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_post_init(self, context: object) -> None:
        # Each instance has a set of the fields that it was given. In a large store those outweigh the data.
        if len(self.model_fields_set) == len(every := _every_field(type(self))):
            object.__setattr__(self, "__pydantic_fields_set__", every)


class InputError(Exception):
    """Bad usage, config or input file. The message names the place, the cause and the next step."""


class OptionError(InputError):
    """A workload cannot take the value of `option`. The planner adds where the user wrote it."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option = option


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them when none is near."""
    known = sorted(choices)
    near = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(known)}."


def describe(error: BaseException) -> str:
    """A line for an error that the user can mend, and the whole traceback for a bug."""
    if isinstance(error, OSError) and error.strerror:
        remedy = " Make room, then run this again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        return ": ".join(map(str, filter(None, (error.filename, f"{error.strerror}.{remedy}"))))
    if isinstance(error, MemoryError) or (isinstance(error, ImportError) and "failed to map segment" in str(error)):
        return f"Seatrial ran out of memory ({error!r:.200}). Free some, or raise `ulimit -v`."
    return str(error) if isinstance(error, InputError) else "".join(traceback.format_exception(error))


def ending(code: int) -> str:
    """How a process ended, from its return code."""
    if code >= 0:
        return f"exit code {code}"
    hint = "; the kernel sends that when memory runs out" if -code == signal.SIGKILL else ""
    return f"signal {-code}, {signal.strsignal(-code)}{hint}"


def date_of(monotonic: float) -> datetime:
    """A past reading of `time.monotonic`, by the clock as it is now. So a span stays true if the clock was set."""
    return datetime.now(UTC) - timedelta(seconds=time.monotonic() - monotonic)
