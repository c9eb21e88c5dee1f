# What passthrough or vGPU costs: transfers and launches, where it shows most, beside kernels that should lose nothing.
campaign: virtualisation
devices: [gpu]
repeats: 5                       # separate processes; a comparison needs 5, and 10 find a 3% change
outliers: {fail: false}          # in a study, a slow mode is a result

# Give a node in each mode, and the report sets them against each other. The probe tells which is which.
# nodes:
#   passthrough-vm: {via: ssh}
#   vgpu-vm: {via: ssh}
# For one machine, run this in each mode, then: seatrial compare virtualisation/v0001 virtualisation --overhead

workloads:                       # sizes are fixed, so that a small vGPU solves the same problems as its whole card
  launch:
  transfer:
    - {direction: [up, down], host: [pinned, pageable], size: 64MiB}
    - {direction: [up, down], size: 4KiB}
  memory: {elements: 33554432}
  gemm: {precision: [fp32, fp16], n: 4096}
  bfs: {vertices: 4194304}       # many short kernels, with the host waiting for each
  nbody: {bodies: 131072}        # one long kernel
