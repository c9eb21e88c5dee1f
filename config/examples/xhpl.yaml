# A vendor's xhpl on each node's CPUs. Put your HPL.dat beside this file, with P x Q equal to the ranks below.
campaign: xhpl
# environment: {PATH: "/opt/hpl/bin:/usr/lib64/openmpi/bin:/usr/bin:/bin"}   # if xhpl or mpirun is not on the PATH
workloads:
  xhpl:
    command: OMP_NUM_THREADS=1 mpirun -np {ranks} xhpl
    ranks: 4
    # For NVIDIA's build, with one rank for each GPU, replace those two lines with these:
    # command: mpirun -np $SEATRIAL_GPUS /workspace/hpl.sh --dat HPL.dat
    # runs_on: all_gpus
    # image: /apps/hpc-benchmarks.sif
    files: [HPL.dat]   # its line 4 must be 6, for standard output
    timeout: 2h
    success:
      - '\.{6} PASSED'
      - '^ *0 tests skipped'
    failure: '\.{6} FAILED'
    metrics:
      # T/V, N, NB, P, Q, Time, Gflops. Of several problems, the fastest counts.
      gflops: {pattern: '^W[RC]\w+(?: +\d+){4} +\S+ +(\S+)', unit: GFLOP/s, take: max}
