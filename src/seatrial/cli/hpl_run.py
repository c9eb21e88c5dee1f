"""`seatrial hpl` without --tune: list the problems, or run them."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TextIO

from seatrial.cli import hpl_output
from seatrial.cli.common import print_json, worst
from seatrial.cli.hpl_venue import Venue, say
from seatrial.model.base import OptionError
from seatrial.model.record import Record
from seatrial.pipeline.single import exit_code
from seatrial.workloads.hpl import HplOptions, dat
from seatrial.workloads.hpl.planning import requested


def _introduce(venue: Venue, options: HplOptions) -> dat.Dat | None:
    file = dat.read(options.dat) if options.dat else None
    for line in (*(f"{options.dat}: {note}" for note in (file.notes() if file else ())), *venue.gaps):
        say(venue, line)
    return file


def _explain_short_run(venue: Venue, options: HplOptions) -> None:
    if options.dat or options.n or options.memory or venue.devices[0].gpu:
        return
    chosen, full = (venue.resolve(options.model_copy(update={"memory": memory})).n for memory in (None, "80%"))
    if chosen != full:
        say(venue, f"N is held to {chosen} so that the run is short. For the best figure, --memory 80% gives {full}.")


def list_problems(venue: Venue, options: HplOptions, as_json: bool) -> int:
    _introduce(venue, options)
    problems = []
    for each in requested(options):
        try:
            sizes, reason = venue.resolve(each), None
        except OptionError as error:
            if not each.n:
                raise
            sizes, reason = each, str(error)
        problems.append(
            sizes.model_dump(include={"n", "nb", "p", "q", "mode"}) | {"fits": not reason, "reason": reason}
        )
    if as_json:
        print_json(problems)
        return 0
    for problem in problems:
        n, nb, p, q = (problem[name] or "auto" for name in ("n", "nb", "p", "q"))
        print(f"N={n} NB={nb} P={p} Q={q} {problem['mode']}" + ("" if problem["fits"] else f": {problem['reason']}"))
    return 0


def overall_exit_code(venue: Venue, records: Sequence[Record], expected: int) -> int:
    return worst([*map(exit_code, records), 3 if venue.gaps or len(records) < expected else 0])


def _make_way(venue: Venue, output: Path) -> Path:
    """The file that is there may be the site's only copy of its xhpl run."""
    is_stream = str(output).startswith(("/dev/std", "/dev/fd/", "/proc/"))  # /dev/stdout may lead to a file
    if output.is_file() and output.stat().st_size and not is_stream:
        kept = next(path for number in count(1) if not (path := Path(f"{output}.{number}")).exists())
        say(venue, f"The earlier {output} is now {output.rename(kept)}.")
    return output


def run(venue: Venue, options: HplOptions, as_json: bool) -> int:
    file = _introduce(venue, options)
    if not venue.devices:
        if as_json:
            print_json([])
        return 3
    jobs = [venue.job(each) for each in requested(options)]
    _explain_short_run(venue, options)
    with ExitStack() as stack:
        name = file.output if file else "stdout"
        streams: dict[str, TextIO] = {"stdout": sys.stderr if as_json else sys.stdout, "stderr": sys.stderr}
        if name not in streams:
            say(venue, f"The results go to {name}, as lines 3 and 4 of {options.dat} ask.")
            venue.first(lambda: streams.update({name: stack.enter_context(_make_way(venue, Path(name)).open("w"))}))

        def write(text: str) -> None:
            if venue.speaks:
                print(text, file=streams[name], flush=True)

        write(hpl_output.header(jobs))
        records = venue.measure(jobs, lambda record: write(hpl_output.result(record)))
        write(hpl_output.footer(records, len(jobs)))
    if as_json:
        print_json([record.model_dump(mode="json") for record in records])
    return overall_exit_code(venue, records, len(jobs))
