# Small, odd and very large problems, far from the default sizes. It needs 16 GiB on each device and on the host.
# Compare each rate with its neighbours', and each job's time with its samples': seatrial run benchmarks/sizes.yaml
# A machine with no GPU measures the CPU's share, and is incomplete.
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
  memory: {kernel: triad, elements: [1001, 30000007, 300000007]}
  transfer: {size: [9 B, 2000000011 B], optional: true}
  gemm:
    - {n: [101, 3001], precision: [fp32, fp64]}
    - {n: [101, 3001, 13001], precision: bf16, devices: gpu}
    - {n: 13001, precision: fp32, devices: gpu}
  fft: {transforms: [3, 30011, 500009]}
  spmv: {rows: [101, 30011, 200003]}
  stencil: &grids {side: [17, 3001, 16001]}
  hotspot: *grids
  srad: *grids
  reduction: {elements: [1001, 30000007, 1000000007]}
  scan: {elements: [1001, 30000007, 500000003]}
  sort: {keys: [1001, 30000007, 300000007]}
  md5: {keys: [1001, 30000007, 4000000007]}
  mri-fhd: {side: [3, 41, 201]}
  coulomb:
    - {side: [3, 301]}
    - {side: 5001, devices: gpu}
  kmeans: {points: [101, 1000003, 30000001]}
  bfs: {vertices: [101, 3000017, 100000007]}
