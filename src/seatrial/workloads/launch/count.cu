// Counts its own launches, which proves that each of them ran.
// One thread, one addition.
// Limit: the driver and the bus.
extern "C" __global__ void count(double* launches) { *launches += 1; }
