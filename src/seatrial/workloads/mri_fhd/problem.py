"""On a cube of voxels the exponential splits by axis. The reference uses that, and so covers every voxel in fp64."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Blank, Case, close, random
from seatrial.workloads.mri_fhd import MriOptions

_AT_ONCE = 256


def pose(options: MriOptions) -> Case:
    side = resolved(options.side)
    axis = (np.arange(side) / side - 0.5).astype(np.float32)
    k = random(0).uniform(-side / 2, side / 2, (3, options.samples)).astype(np.float32)
    phi, d = random(1).standard_normal((2, 2 * options.samples), np.float32).view(np.complex64)
    weights = phi.conj().astype(complex) * d
    expected = np.zeros((side, side, side), complex)
    for some in (slice(first, first + _AT_ONCE) for first in range(0, options.samples, _AT_ONCE)):
        along_x, along_y, along_z = np.exp(2j * np.pi * k[:, None, some].astype(float) * axis[:, None])
        for plane, phases in zip(expected, along_x, strict=True):
            plane += (along_y * (weights[some] * phases)) @ along_z.T
    voxels = np.array(np.meshgrid(axis, axis, axis, indexing="ij")).reshape(3, -1)
    # The error is that of the phase, which fp32 rounds the more coarsely the more turns it has.
    scale, limit = float(np.linalg.norm(weights)), 3e-6 * (side + 8)
    return Case(
        [k, phi, d, voxels],
        [Blank((side**3,), np.complex64)],
        lambda image: close(image, expected.ravel().__getitem__, 2**16, scale, limit),
    )
