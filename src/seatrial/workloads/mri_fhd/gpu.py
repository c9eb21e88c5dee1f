"""Launches fhd.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import WARP, blocks, launchers, per_lane
from seatrial.workloads.mri_fhd import MriOptions

_THREADS, _VOXELS = 512, 8


def bind(options: MriOptions, k: Any, phi: Any, d: Any, voxels: Any, image: Any) -> Step:
    each = per_lane(image.size, _VOXELS)
    (fhd,) = launchers(__file__, "fhd.cu", "fhd", THREADS=_THREADS, VOXELS=each)
    return lambda: fhd((blocks(image.size, each * WARP),), k, phi, d, voxels, image, phi.size, image.size)
