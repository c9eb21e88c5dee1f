"""Runs a program so that nothing of it stays behind, even if the measuring process is killed.

A keeper process adopts the program's orphans, whatever session they are in. It shares the node's lock, so that no other
job starts until it has cleared up.
"""

import ctypes
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_POLL = 0.01
_GRACE = 1.0
"""Seconds for processes to end by themselves, such as a `tee` that is still writing, and again after SIGTERM."""
_PATIENCE = 30
"""One that is stuck in a driver outlives even SIGKILL."""


@dataclass(frozen=True)
class Program:
    words: Sequence[str]
    environment: Mapping[str, str]
    files: Mapping[str, bytes]
    removal: Sequence[str] = ()


def _children() -> Iterator[int]:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(stat.parent.name)


def _is_alone(seconds: float) -> bool:
    """Reap children until none is left or the time is up."""
    deadline = time.monotonic() + seconds
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(_POLL)
        return False
    return True


def _signal_children(number: int) -> None:
    for child in _children():
        with suppress(OSError):
            os.killpg(os.getpgid(child), number)


def _end_children() -> None:
    """SIGTERM comes first so that mpirun can clear away its ranks' shared memory."""
    _signal_children(signal.SIGTERM)
    deadline, wait = time.monotonic() + _PATIENCE, _GRACE
    while not _is_alone(wait) and time.monotonic() < deadline:
        _signal_children(signal.SIGKILL)  # their own children then become ours
        wait = 2 * _POLL


def _keep(program: Program, tether: int, out: int, err: int) -> int:
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)  # a scheduler sends it to every process of a job
    with tempfile.TemporaryDirectory(prefix="seatrial-command-", ignore_cleanup_errors=True) as folder:
        for name, content in program.files.items():
            Path(folder, name).write_bytes(content)
            Path(folder, name).chmod(0o700)
        process = subprocess.Popen(
            program.words,
            cwd=folder,
            env=program.environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,  # so it has no terminal to prompt at
        )
        while (code := process.poll()) is None and not select.select([tether], [], [], 5 * _POLL)[0]:
            pass
        if code is None or not _is_alone(_GRACE):
            _end_children()
        if program.removal and code != 0:
            subprocess.run(program.removal, env=program.environment, capture_output=True, timeout=_PATIENCE)
    return 128 + signal.SIGKILL if code is None else 128 - code if code < 0 else code


class Keeper:
    """It is forked, so make this while there is no other thread."""

    def __init__(self, program: Program) -> None:
        (tether, held), (self.out, out), (self.err, err) = os.pipe(), os.pipe(), os.pipe()
        self._tether, self._pid = os.fdopen(held, "wb"), os.fork()
        if not self._pid:
            code = 126
            try:
                for ours in (held, self.out, self.err):
                    os.close(ours)
                code = _keep(program, tether, out, err)
            except Exception as error:
                os.write(err, f"\n{error}\n".encode())
            finally:
                os._exit(code)
        for theirs in (tether, out, err):
            os.close(theirs)

    def stop(self) -> None:
        """The end of this process has the same effect."""
        self._tether.close()

    def wait(self) -> int:
        """The program's exit code, as a shell would give it, once everything is cleared up."""
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self.stop()
        return 128 - code if code < 0 else code
