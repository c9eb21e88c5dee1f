"""`seatrial hpl`, which reads HPL.dat and writes netlib's output."""

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.common import RESULTS, Json, Results, given, leave


def hpl(
    dat: Annotated[
        Path | None, typer.Argument(metavar="[HPL.dat]", help="The problems to run, or to start tuning from.")
    ] = None,
    n: Annotated[str | None, typer.Option("--n", help="The order of the matrix. By default from free memory.")] = None,
    nb: Annotated[str | None, typer.Option(help="The block size.")] = None,
    p: Annotated[str | None, typer.Option("--p", help="Rows of the process grid.")] = None,
    q: Annotated[str | None, typer.Option("--q", help="Columns of the process grid.")] = None,
    memory: Annotated[str | None, typer.Option(help="How much free memory to fill, such as 80% or 4GiB.")] = None,
    mode: Annotated[str | None, typer.Option(help="fp64 (the default), or mxp for HPL-MxP.")] = None,
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="D,..", help="GPUs by number or UUID, or cpu. By default every GPU."),
    ] = None,
    cpu_share: Annotated[
        str | None, typer.Option(help="The share of a GPU's update that its cores do. By default from measured rates.")
    ] = None,
    cores_per_gpu: Annotated[str | None, typer.Option(help="By default CPU_CORES_PER_GPU, or an even split.")] = None,
    mpi: Annotated[str | None, typer.Option(help="wheel (the default), or site for the host's MPI.")] = None,
    transport: Annotated[str | None, typer.Option(help="Between GPUs: auto, nccl, mpi or pinned.")] = None,
    budget: Annotated[
        str, typer.Option(help="Repeat a shorter run for this long and give the mean. By default it runs once.")
    ] = "0s",
    tune: Annotated[bool, typer.Option("--tune", help="Search NB and the grid, and write an HPL.dat.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the problems and run nothing.")] = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Run High-Performance Linpack on every GPU, or on the CPU. It also works under mpiexec or srun."""
    from seatrial.cli import hpl_run, hpl_tune
    from seatrial.cli.hpl_venue import SOURCE, open_venue
    from seatrial.model.base import InputError
    from seatrial.workloads.hpl import HplOptions

    sizes = given(n=n, nb=nb, p=p, q=q, memory=memory, dat=None if tune else dat)
    ways = given(mode=mode, cpu_share=cpu_share, cores_per_gpu=cores_per_gpu, mpi=mpi, transport=transport)
    options = SOURCE.validate(HplOptions, sizes | ways)
    if options.dat:
        options = options.model_copy(update={"dat": dat})  # so that messages name it as it was typed
    if tune and dry_run:
        raise InputError("--tune has to measure, so it cannot be a dry run. Give one of them.")
    with open_venue(options, devices, budget, results) as venue:
        if tune:
            code = hpl_tune.tune(venue, options, dat, as_json)
        elif dry_run:
            code = hpl_run.list_problems(venue, options, as_json)
        else:
            code = hpl_run.run(venue, options, as_json)
    leave(code)
