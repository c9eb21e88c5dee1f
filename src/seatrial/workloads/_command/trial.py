"""One run of a user's command is one sample."""

import base64
import os
import re
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from seatrial.model.base import ending
from seatrial.model.command import COLOURS, Command
from seatrial.model.outcome import Check, Figure, Progress
from seatrial.workloads._command import check, image, programs, script
from seatrial.workloads._command.keeper import Keeper, Program
from seatrial.workloads.contract import Context, NoResult, Trial

MOST_LINES, LONGEST_LINE, MOST_CHARACTERS = 2_000_000, 2**20, 2**29
_NOT_FOUND = 127


def _program(command: Command, options: Mapping[str, object], context: Context) -> Program:
    seats = context.seats if command.runs_on == "all_gpus" else [context.seat]
    uuids = [seat.device.gpu.uuid for seat in seats if seat.device.gpu]
    told = {"CUDA_VISIBLE_DEVICES": ",".join(uuids), "SEATRIAL_GPUS": str(len(uuids))}
    told |= {"SEATRIAL_CORES": str(context.seat.capacity)}
    words = ["bash", "-e", "-o", "pipefail", "-c", "--", script.fill(command.command, options)]
    name = f"seatrial-{os.urandom(6).hex()}"
    if command.image:
        own = (each for each in command.variables if each in os.environ)
        words = image.inside(command.image, name, context.seat, [*own, *told], words)
    files = {file: base64.b64decode(content) for file, content in command.files.items()}
    # With Slurm's variables, mpirun would find one slot, or start its ranks through srun.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("SLURM_") or key == "SLURM_CONF"}
    return Program(words, inherited | told, files, image.removal(command.image, name))


def _ending(code: int, last_words: str) -> str:
    how = f"it ended with exit code {code}" + (f" ({ending(128 - code)})" if 0 < code - 128 < signal.NSIG else "")
    hint = "A file beside the config reaches it only through `files`" if code == _NOT_FOUND else "Its log has the rest"
    return how + f", after {check.excerpt(last_words)}" * bool(last_words) + f". {hint}"


class CommandTrial(Trial):
    def __init__(self, command: Command, options: Mapping[str, object], context: Context) -> None:
        self._command, self._context = command, context
        self._program = _program(command, options, context)
        patterns = (*command.success, *command.failure, *(gauge.pattern for gauge in command.metrics.values()))
        self._patterns = list(map(re.compile, patterns))
        self._hearing = threading.Lock()
        self.prepare()

    def warm_up(self) -> None:
        for missing in (each for each in self._command.programs if not programs.find(each)):
            raise NoResult(f"{missing}, which `programs` names, is not a file on this node")

    def prepare(self) -> None:
        self._lines: list[str] = []
        """Those that match a pattern."""
        self._count = self._characters = 0
        self._trouble: str | None = None
        self._last_words: dict[int, str] = {}
        self._has_failed = False

    def _hear(self, line: str) -> None:
        if any(pattern.search(line) for pattern in self._patterns):
            self._lines.append(line)
            if not self._has_failed and (match := next(check.matches(self._command.failure, [line]), None)):
                self._has_failed = True
                self._context.fail(check.says(match))

    def _listen(self, descriptor: int, keeper: Keeper) -> None:
        """Each stream is read apart, so that a warning cannot land in the middle of a number."""
        with open(descriptor, encoding="utf-8", errors="replace") as stream:
            while line := stream.readline(LONGEST_LINE):
                with self._hearing:
                    self._count, self._characters = self._count + 1, self._characters + len(line)
                    if self._count > MOST_LINES or self._characters > MOST_CHARACTERS or len(line) == LONGEST_LINE:
                        limits = (
                            f"{MOST_LINES:,} lines, {MOST_CHARACTERS >> 20} MiB, or {LONGEST_LINE >> 20} MiB a line"
                        )
                        self._trouble = f"it was stopped for printing more than {limits}"
                        keeper.stop()
                        return
                    line = COLOURS.sub("", line).removesuffix("\n")
                    with suppress(OSError):  # a full disk costs the log, and not the result
                        sys.stderr.write(f"{line}\n")
                    if line.strip("-=* \t"):
                        self._last_words[descriptor] = line
                    self._hear(line)

    def run(self, steps: int) -> float:
        keeper = Keeper(self._program)
        with ThreadPoolExecutor(2) as threads:
            listeners = [threads.submit(self._listen, each, keeper) for each in (keeper.out, keeper.err)]
            while wait(listeners, timeout=1).not_done:
                if self._command.health:  # a burn that says nothing counts as hung, but a command may be silent
                    self._context.report(Progress(fraction=0))
        code = keeper.wait()
        for listener in listeners:
            listener.result()  # what one that broke off did not read may have shown a failure
        if code and not self._trouble:
            self._trouble = _ending(code, self._last_words.get(keeper.err) or self._last_words.get(keeper.out, ""))
        return 1

    def check(self) -> Check:
        ranks = len(self._context.seats) if self._command.runs_on == "all_gpus" else 1
        if failure := check.wrong(self._command, self._lines, ranks):
            return failure
        if self._trouble:
            raise NoResult(self._trouble)
        return check.proof(self._command, self._lines)

    def output(self) -> list[str]:
        return self._lines

    def figures(self) -> Sequence[Figure]:
        return check.figures(self._command, self._lines)
