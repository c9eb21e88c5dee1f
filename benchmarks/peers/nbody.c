// The n-body step as a plain OpenMP loop: what the CPU path has to match. Arrays are laid out as in problem.py.

#include <tgmath.h>

void step(const REAL *restrict positions, const REAL *restrict velocities, REAL *restrict out, long count, int threads,
          double softening, double dt) {
    const REAL *x = positions, *y = x + count, *z = y + count, soft = softening;
#pragma omp parallel for num_threads(threads)
    for (long i = 0; i < count; i++) {
        REAL fx = 0, fy = 0, fz = 0;
        for (long j = 0; j < count; j++) {
            const REAL dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            const REAL root = 1 / sqrt(dx * dx + dy * dy + dz * dz + soft), weight = root * root * root;
            fx += dx * weight;
            fy += dy * weight;
            fz += dz * weight;
        }
        const REAL force[] = {fx, fy, fz};
        for (int axis = 0; axis < 3; axis++) {
            const long at = axis * count + i;
            out[at] = force[axis];
            out[3 * count + at] = velocities[at] + dt * force[axis];
            out[6 * count + at] = positions[at] + dt * out[3 * count + at];
        }
    }
}
