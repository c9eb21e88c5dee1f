"""How anything is run in an image: as the calling user, without privileges, a home or the variables of the host."""

from collections.abc import Iterable
from typing import Literal

Engine = Literal["apptainer", "docker"]

# Root gives up its privileges. Without FUSE or a setuid installation, an image has to be unpacked to be run.
_APPTAINER = """flags=
if [ "$(id -u)" = 0 ]; then flags="--userns --no-privs"
elif [ ! -w /dev/fuse ] && ! apptainer buildcfg 2>/dev/null | grep -q SUID_INSTALL=1; then flags=--unsquash
fi
exec apptainer --quiet exec --cleanenv --no-eval --no-home $flags"""
# After a boot, the first CUDA program makes this device with a setuid helper, which cannot work in a container.
_UVM = "[ -e /dev/nvidia-uvm ] || nvidia-modprobe -u -c=0 >/dev/null 2>&1 </dev/null; "
# A group may be what gives access to the cards. Without the RDMA devices, MPI and NCCL would fall back to TCP.
_DOCKER = """flags=$(printf ' --group-add=%s' $(id -G))
if [ -d /dev/infiniband ]; then flags="$flags --device=/dev/infiniband --ulimit=memlock=-1"; fi
exec docker run --rm --init --pull=never --cap-drop=ALL --security-opt=no-new-privileges --entrypoint= \\
--network=host --uts=host --ipc=host --user="$(id -u):$(id -g)" $flags"""


def start(engine: Engine, gpu: bool, variables: Iterable[str] = ()) -> str:
    """A script for sh, to be continued with further flags, the image and what to run in it.

    The shell's `variables` go in by name, since any user can read a command line. PATH and HOME are the host's.
    """
    names = [name for name in variables if name not in ("PATH", "HOME")]
    if engine == "apptainer":
        passing = "".join(f'export APPTAINERENV_{name}="${name}"; ' for name in names)
        return passing + (f"{_UVM}{_APPTAINER} --nv" if gpu else _APPTAINER)
    return _DOCKER + " --gpus=all" * gpu + "".join(f" --env={name}" for name in names)
