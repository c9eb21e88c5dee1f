# Small, odd and very large problems that nothing was tuned for. It needs 16 GiB on each device and on the host.
# Compare each rate with its neighbours', and each job's time with its samples': seatrial run benchmarks/sizes.yaml
campaign: sizes
sampling: {budget: 0.5s}
workloads:
  nbody:
    - {bodies: [1001, 30011]}
    - {bodies: 1000003, devices: gpu}
  hpl:
    - {n: [1001, 9001]}
    - {n: 40001, devices: gpu}
  tracking:
    - {particles: [101, 20011]}
    - {particles: 4000037, devices: gpu}
  eemumu: {events: [1001, 300000007]}
  gridding: &convolving
    - {samples: 1001, grid: 513}
    - {samples: 4000037, grid: 16001, devices: gpu}
  degridding: *convolving
  lj:
    - {atoms: [501, 250007]}
    - {atoms: 4000037, devices: gpu}
  burn: {duration: 1s, memory: 1001MiB}
  network: {message: [9 B, 100000007 B]}
