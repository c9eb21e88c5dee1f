"""The one command that a node runs, wherever and in whatever it runs.

probe WORKLOAD...   writes a System as JSON
measure             reads an Assignment and then exchanges Messages, a line of JSON each; the end of input stops it
rank FILE           is one MPI rank of the job in FILE
"""

import os
import sys
from pathlib import Path

from seatrial.model.job import Job
from seatrial.node.streams import forgive


def _measure() -> None:
    from seatrial.node.line import Line
    from seatrial.node.supervisor import measure

    forgive("stdout")
    forgive("stderr")
    line = Line()
    line.conclude(measure(line.job, line))
    os._exit(0)  # a sensor's thread may be stuck in the driver


def main(arguments: list[str]) -> None:
    match arguments:
        case ["probe", *workloads]:
            from seatrial.node.probe import probe

            print(probe(workloads).model_dump_json())
        case ["measure"]:
            _measure()
        case ["rank", file]:
            from seatrial.node.mpi import rank_main

            rank_main(Job.model_validate_json(Path(file).read_bytes()))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
