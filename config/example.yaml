# The campaign behind results/sites/example: the large workloads on one H100, in under five minutes.
campaign: example
site: example
nodes:
  h100: {expect: {gpus: 1, model: H100, memory: 80GB, pcie_generation: 5, pcie_width: 16}}
workloads:
  nbody:
    - {bodies: 65536}                       # on the CPU too, for a speed-up
    - {precision: [fp32, fp64], devices: gpu}
  hpl: {n: 32768, devices: gpu}
  tracking: {devices: gpu}
  eemumu: {devices: gpu}
  gridding: {devices: gpu}
  degridding: {devices: gpu}
  lj: {devices: gpu}
  burn:
    - {duration: 2m}
    - {duration: 15s, precision: [fp64, tensor]}
limits:
  - {workload: burn, options: {precision: fp32}, min: 50 TFLOP/s}
  - {workload: burn, options: {precision: fp64}, min: 52 TFLOP/s}
  - {workload: burn, options: {precision: tensor}, min: 620 TFLOP/s}
