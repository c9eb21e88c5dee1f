"""xtrack's side of tracking.py, which starts it. Each line of input is 'reset', 'save' or a number of turns."""

import sys

import numpy as np
import xobjects
import xtrack

COORDINATES = ("x", "px", "y", "py", "zeta", "delta")


def main(lattice, threads):
    line = xtrack.load(lattice)
    line.build_tracker(_context=xobjects.ContextCpu(omp_num_threads=int(threads)))
    line.optimize_for_tracking(verbose=False)
    start = dict(zip(COORDINATES, np.load("start.npy"), strict=True))
    beam = {"p0c": line.particle_ref.p0c[0], "mass0": line.particle_ref.mass0, "q0": line.particle_ref.q0}
    for order in map(str.strip, sys.stdin):
        if order == "reset":
            particles = xtrack.Particles(_context=line._context, **beam, **start)
        elif order == "save":
            end = np.array([getattr(particles, name) for name in (*COORDINATES, "at_turn")])
            np.save("end.npy", end[:, np.argsort(particles.particle_id)])
        else:
            line.track(particles, num_turns=int(order))
        print("\ndone", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
