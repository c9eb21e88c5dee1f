"""A command's own image. It need hold nothing of ours, because the measuring process stays outside."""

import os
from collections.abc import Iterable, Sequence

from seatrial.model.job import Seat
from seatrial.model.key import show_cores
from seatrial.workloads import engines

_FOLDER = "/seatrial"


def is_file(image: str) -> bool:
    """Whether it is Apptainer's, and not Docker's."""
    return image.lower().endswith(".sif")


def inside(image: str, name: str, seat: Seat, variables: Iterable[str], words: Sequence[str]) -> list[str]:
    """Runs `words` in the image, and there in the current folder. `name` is for `removal`."""
    script = engines.start("apptainer" if is_file(image) else "docker", bool(seat.device.gpu), variables)
    if is_file(image):
        script += f' --bind "$PWD:{_FOLDER}" --pwd={_FOLDER}'
    else:
        # The daemon starts the container, which therefore does not inherit this process's cores.
        script += f" --cpuset-cpus={show_cores(seat.cores)}" * (len(seat.cores) != os.cpu_count())
        script += f' --volume "$PWD:{_FOLDER}" --workdir={_FOLDER} --name={name} --'
    return ["sh", "-c", f'{script} "$@"', "sh", image, "env", f"HOME={_FOLDER}", *words]


def removal(image: str | None, name: str) -> list[str]:
    """What ends a container that outlives the process which started it. Nothing, if none can."""
    return ["docker", "rm", "--force", name] if image and not is_file(image) else []
