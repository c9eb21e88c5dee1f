"""The controller's child processes, which any thread may start and Ctrl-C ends. None is waited for without limit."""

import math
import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from seatrial.model.base import ending
from seatrial.model.units import show_duration
from seatrial.node.streams import in_memory

_PARTING = 10
"""Seconds for a process to end once nothing more is wanted of it."""
_LONGEST_COMMAND = 4 * 3600
"""For building or sending an image, and the like."""


class Unreachable(Exception):
    """A node cannot be used. It costs only that node."""


def silence() -> int:
    """Seconds after which a connection that says nothing is taken for dead."""
    return int(os.environ.get("SEATRIAL_SILENCE", 60))


def last_words(errors: IO[bytes], end: str) -> str:
    errors.seek(max(errors.seek(0, 2) - 4096, 0))
    lines = [line.strip() for line in errors.read().decode(errors="replace").splitlines() if line.strip()]
    return f"{lines[-1][:300]} ({end})" if lines else end


class Process(subprocess.Popen[bytes]):
    """A child with a time allowance. Past that it is killed and given up: one stuck in a driver outlives SIGKILL."""

    is_overdue = False
    _age = 0
    _allowance = (0, math.inf)

    def allow(self, seconds: float) -> None:
        self._allowance = (self._age, seconds)

    def watch(self, over: threading.Event) -> None:
        """Seconds are counted, not read from a clock, so that time in which the controller was stopped is free."""
        while self._age <= sum(self._allowance):
            if over.wait(1):
                return
            self._age += 1
        self.is_overdue = True
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def tell(self, line: str) -> None:
        data = line.encode() + b"\n"
        with suppress(OSError, ValueError):  # it has ended or been hung up on, which its output shows
            while data and self.stdin:
                data = data[self.stdin.write(data) :]

    def hang_up(self) -> None:
        if self.stdin:
            self.stdin.close()

    def lines(self) -> Iterator[bytes]:
        assert self.stdout
        waiter, unfinished = select.poll(), b""
        waiter.register(self.stdout)
        while (is_ready := waiter.poll(1000)) or not self.is_overdue:
            if is_ready:
                if not (data := self.stdout.read(1 << 16)):
                    break
                *whole, unfinished = (unfinished + data).split(b"\n")
                yield from (line + b"\n" for line in whole)
        yield unfinished

    def end(self) -> str:
        """Wait until it is over, and say how it went."""
        while not self.is_overdue and self.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                self.wait(1)
        return f"no answer in {show_duration(self._allowance[1])}" if self.is_overdue else ending(self.returncode)


def _input(given: bytes | IO[bytes] | str, text: IO[bytes]) -> IO[bytes] | None:
    return text if isinstance(given, bytes) else None if isinstance(given, str) else given


class Processes:
    def __init__(self) -> None:
        self._folder = Path.cwd()
        self._running: set[Process] = set()
        self.stopping = False

    def stop(self) -> None:
        """End everything: what is tethered to its input by closing that, so that it can report. Safe in a handler."""
        self.stopping = True
        for process in list(self._running):
            process.allow(silence())
            process.hang_up() if process.stdin else process.terminate()

    @contextmanager
    def start(
        self,
        command: Sequence[str],
        errors: IO[bytes],
        seconds: float | None,
        given: IO[bytes] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Iterator[Process]:
        """Without `given`, the input is a pipe that stays open while this process lives and has not been stopped."""
        try:
            process = Process(
                command,
                bufsize=0,  # a buffer's lock would let one blocked thread hold up the others
                stdin=given or subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self._folder,
                env=environment,
                start_new_session=True,  # out of the terminal's reach, so that it is stopped in good order
            )
        except FileNotFoundError:
            raise Unreachable(f"{command[0]} is not installed, or not on the PATH") from None
        process.allow(seconds or _LONGEST_COMMAND)
        self._running.add(process)
        over = threading.Event()
        threading.Thread(target=process.watch, args=(over,), daemon=True).start()
        if self.stopping:
            self.stop()
        try:
            yield process
        finally:
            self._running.remove(process)
            process.hang_up()
            assert process.stdout
            process.stdout.close()
            process.allow(_PARTING)
            process.end()
            over.set()

    def ask(
        self,
        command: Sequence[str],
        given: bytes | IO[bytes] | str = b"",
        seconds: float | None = 120,
        log: Path | None = None,
    ) -> str:
        """A command's output; or Unreachable, with its last words.

        A str is given as a line, after which the input stays open: the command must be tethered to it.
        """
        with (
            in_memory(given if isinstance(given, bytes) else b"") as text,
            log.open("a+b") if log else in_memory() as errors,
            self.start(command, errors, seconds, _input(given, text)) as process,
        ):
            if isinstance(given, str):
                process.tell(given)
            output, end = b"".join(process.lines()), process.end()
            if process.returncode != 0:
                raise Unreachable("interrupted" if self.stopping else last_words(errors, end))
        return output.decode(errors="replace")
