# gpu-burn on all of each node's cards at once. `seatrial burn` checks more; this is for contracts that name gpu-burn.
campaign: gpu-burn
devices: gpu
environment:
  GPU_BURN: /opt/gpu-burn   # where it was built, on each node
workloads:
  gpu-burn:
    # It looks for its compare.ptx in the current folder.
    command: cd "$GPU_BURN" && ./gpu_burn {seconds}
    seconds: 600
    programs: [$GPU_BURN/compare.ptx]
    runs_on: all_gpus
    health: true
    timeout: 20m
    success: 'GPU \d+: OK'
    # It exits with 0 even then, and forgets its counts of errors ten times in a run.
    failure: ['GPU (?P<gpu>\d+): FAULTY', '\((WARNING|DIED)!\)']
    metrics:
      # It also calls a card OK that did no work. As the headline, the slowest card's rate must be above 0.
      slowest: {pattern: '\((\S+) Gflop/s\)', unit: GFLOP/s, line: last, take: min}
      total: {pattern: '\((\S+) Gflop/s\)', unit: GFLOP/s, line: last, take: sum}
