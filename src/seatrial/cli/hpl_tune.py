"""`seatrial hpl --tune`: short runs over block sizes, then over grids, and an HPL.dat with the best of both."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seatrial.cli.common import print_json
from seatrial.cli.hpl_run import overall_exit_code
from seatrial.cli.hpl_venue import Venue, say
from seatrial.model.base import InputError, OptionError
from seatrial.model.record import Record
from seatrial.workloads.hpl import HplOptions, dat
from seatrial.workloads.hpl.sizing import grids

SHORT = 0.4
"""The order of a short run, as a share of the full one's. It takes a fifteenth of the time."""

_ON_GPUS = (256, 512, 1024, 2048, 3072, 4096)
_ON_CPUS = (128, 192, 256, 384, 512)
_NARROWEST = 64
"""A file's narrower blocks, such as the 1 to 4 of netlib's own, would take hours at a real size."""

Shape = tuple[int, int, int]
"""NB, P and Q."""


def _files(named: Path | None) -> tuple[dat.Dat | None, Path]:
    """The site's file to start from, if one that exists was named, and the file to write."""
    if named and named.exists():
        own, target, remedy = dat.read(named), named.with_suffix(f".tuned{named.suffix}"), "Move it away"
    else:
        own, target, remedy = None, named or Path("HPL.dat"), "Name it to start from it, or name a new file"
    if target.exists():
        raise InputError(f"{target} exists, and --tune would replace it. {remedy}.")
    target.touch()
    target.unlink()
    return own, target


def _with_size_of(own: dat.Dat, venue: Venue, options: HplOptions) -> HplOptions:
    """The file's largest N that fits here, where that is above the automatic one."""
    options = options.model_copy(update={"mapping": own.mapping, "threshold": own.limit})
    if options.n or options.memory:
        return options
    automatic = venue.resolve(options).n or 0
    for n in sorted((n for n in own.ns if n > automatic), reverse=True):
        try:
            venue.resolve(sized := options.model_copy(update={"n": n}))
        except OptionError:
            say(venue, f"N = {n} does not fit here, and is left out.")
        else:
            return sized
    return options


def _shapes_of(own: dat.Dat, options: HplOptions, most_ranks: int) -> list[Shape]:
    """Those of a file that suit this machine and agree with the options."""
    return [
        (nb, p, q)
        for _, nb, p, q in own.problems()
        if nb >= _NARROWEST and p * q <= most_ranks and (options.nb or nb, options.p or p, options.q or q) == (nb, p, q)
    ]


def _grids(venue: Venue, ranks: int) -> list[tuple[int, int]]:
    """Where the command starts ranks on CPUs, one for each core is tried too."""
    device = venue.devices[0]
    counts = {ranks} if venue.world or device.gpu else {ranks, len(device.host.physical_cores)}
    return [grid for count in sorted(counts) for grid in grids(count)]


def tune(venue: Venue, options: HplOptions, named: Path | None, as_json: bool) -> int:
    own, target = venue.first(lambda: _files(named))
    for gap in venue.gaps:
        say(venue, gap)
    options = _with_size_of(own, venue, options) if own else options
    start = venue.resolve(options)
    assert start.n and start.nb and start.p and start.q
    short = max(1, round(SHORT * start.n))
    full: dict[Shape, HplOptions] = {}
    records: dict[Shape, Record] = {}

    def fastest(shapes: Iterable[Shape]) -> Shape | None:
        """Of all so far. None once a run has not passed, since tuning a faulty machine means nothing."""
        for nb, p, q in shapes:
            with suppress(OptionError):  # A shape whose full problem does not fit is no candidate.
                full[nb, p, q] = venue.resolve(options.model_copy(update={"nb": nb, "p": p, "q": q}))
        for shape in [shape for shape in full if shape not in records]:
            (records[shape],) = venue.measure([venue.job(full[shape].model_copy(update={"n": short}))], lambda _: None)
            if records[shape].status != "passed":
                return None
        return max(records, key=lambda shape: records[shape].metrics[0].value)

    usual = (nb for nb in (_ON_GPUS if venue.devices[0].gpu else _ON_CPUS) if nb < short and not options.nb)
    tried_grids = _grids(venue, start.p * start.q)
    theirs = _shapes_of(own, options, max(p * q for p, q in tried_grids)) if own else []
    best = fastest([*theirs, *((nb, start.p, start.q) for nb in sorted({start.nb, *usual}))])
    if best and not (options.p or options.q):
        best = fastest([(best[0], p, q) for p, q in tried_grids])
    runs = [
        {"n": short, "nb": nb, "p": p, "q": q, "gflops": record.metrics[0].value}
        for (nb, p, q), record in records.items()
        if record.status == "passed"
    ]
    chosen = best and full[best].model_dump(include={"n", "nb", "p", "q"})
    if best and chosen:
        tuned = replace(own or dat.Dat((), (), ()), ns=(chosen["n"],), nbs=(best[0],), grids=(best[1:],))
        venue.first(lambda: target.write_text(dat.write(tuned)))
        if before := max((records[shape].metrics[0].value for shape in theirs if shape in records), default=0):
            gain = records[best].metrics[0].value / before - 1
            say(venue, f"In one short run each, the best shape was {gain:.1%} faster than the best of {named}.")
        elif own:
            say(venue, f"None of the shapes in {named} suits this machine, so they were not tried.")
    if as_json:
        print_json({"file": str(target) if best else None, "best": chosen, "runs": runs})
    elif chosen:
        shape = "N={n} NB={nb} P={p} Q={q}".format(**chosen)
        print(f"{shape} is in {target}. Run `seatrial hpl {target}` with the same devices, mode and launcher.")
    else:
        say(venue, f"A short run did not pass, so {target} was not written.")
    return overall_exit_code(venue, list(records.values()), len(records))
