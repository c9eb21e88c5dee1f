# Accept a delivery of GPU nodes: burn every card in each precision, then check its speed.
campaign: acceptance
devices: [gpu]               # a node with no usable GPU is incomplete, never a pass

# Say what was ordered. A node that has less fails.
# nodes:
#   gpu[01-04]:
#     via: ssh                 # without it, the node is this machine
#     expect: {gpus: 4, model: H100, memory: 80GB, pcie_generation: 5, pcie_width: 16, nvlinks: 18}

workloads:
  burn:
    - {duration: 10m, precision: [fp32, fp64, tensor]}
    - {duration: 2m, precision: tensor, pattern: pulse}    # sudden load finds weak power supplies
  nbody:

# Set these a little below what the contract, or a card known to be good, gives.
# limits:
#   - {workload: burn, options: {precision: fp64}, min: 48 TFLOP/s}
#   - {workload: burn, metric: peak_temperature, max: 85 C}
