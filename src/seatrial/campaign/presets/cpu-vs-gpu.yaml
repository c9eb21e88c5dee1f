# An honest CPU-versus-GPU figure: the same problem, in the same precision, checked on both.
campaign: cpu-vs-gpu
devices: [cpu, gpu]
workloads:                       # sizes are fixed, because a speed-up is given only for the very same problem
  nbody: {bodies: 65536, precision: [fp32, fp64]}
  tracking: {particles: 1e5, turns: 2}
  eemumu: {events: 1e7}
  gridding:
  degridding:
  lj:
  vmd:                           # these three also show what copying to the GPU and back costs
  fft:
  stencil:
  # kernels:                     # all of SHOC, Parboil, Rodinia and VMD
