<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="4" failures="0" errors="0" name="example">
  <testsuite tests="1" failures="0" errors="0" name="example">
    <testcase classname="example" name="campaign">
      <properties />
      <system-out>nodes: 1 pass</system-out>
    </testcase>
  </testsuite>
  <testsuite tests="3" failures="0" errors="0" name="node-976eb2450b5b">
    <testcase classname="node-976eb2450b5b" name="node">
      <properties />
      <system-out>expect: 1 usable GPUs, expected 1 | devices: 2 pass</system-out>
    </testcase>
    <testcase classname="node-976eb2450b5b" name="cpu">
      <properties>
        <property name="model" value="Intel(R) Xeon(R) Processor" />
      </properties>
      <system-out>nbody bodies=65536 precision=fp32 variant=tuned: force on body 65,535 against fp64: error over allowance 0.0162 (limit 1)</system-out>
    </testcase>
    <testcase classname="node-976eb2450b5b" name="gpu:0">
      <properties>
        <property name="model" value="NVIDIA H100 80GB HBM3" />
        <property name="uuid" value="GPU-044f055e5b36" />
        <property name="serial" value="serial-dac961dc6928" />
        <property name="pci" value="0000:00:06.0" />
      </properties>
      <system-out>burn duration=120 precision=fp32 pattern=steady: 70.74 GiB passed the memory test; 5,728 exact products over all of it | burn duration=120 precision=fp32 pattern=steady: rate 52,463 GFLOP/s is within its limit | burn duration=15 precision=fp64 pattern=steady: 70.74 GiB passed the memory test; 800 exact products over all of it | burn duration=15 precision=fp64 pattern=steady: rate 58,326 GFLOP/s is within its limit | burn duration=15 precision=tensor pattern=steady: 70.74 GiB passed the memory test; 9,188 exact products over all of it | burn duration=15 precision=tensor pattern=steady: rate 673,252 GFLOP/s is within its limit | degridding samples=160000 grid=4096: sample 66,694 against its closed form: error over allowance 0.0659 (limit 1) | eemumu events=33554432 energy=1500: event 2,109,500 against the closed form: error over the largest weight 1.23e-15 (limit 1e-13) | expect: memory is 79.65 GiB, expected 74.51 GiB | expect: model is NVIDIA H100 80GB HBM3, expected H100 | expect: pcie_generation is 5, expected 5 | expect: pcie_width is 16, expected 16 | gridding samples=160000 grid=4096: row 2,498, column 1,211: error over allowance 0.0534 (limit 1) | hpl n=32768 nb=2048 p=1 q=1 mode=fp64 mapping=row threshold=16 mpi=wheel transport=auto: scaled residual 0.00163 (limit 16) | lj atoms=64000 density=0.382 cutoff=3 temperature=1.2 ensemble=nvt: force and potential of atom 56,513 against all pairs: error over allowance 0.0452 (limit 1) | nbody bodies=131072 precision=fp64 variant=tuned: force on body 101,539 against fp64: error over allowance 0.0351 (limit 1) | nbody bodies=524288 precision=fp32 variant=tuned: force on body 246,812 against fp64: error over allowance 0.0372 (limit 1) | nbody bodies=65536 precision=fp32 variant=tuned: force on body 128 against fp64: error over allowance 0.012 (limit 1) | tracking particles=1000000 turns=15: zeta against element-by-element tracking: relative error 8.9e-11 (limit 1.5e-08)</system-out>
    </testcase>
  </testsuite>
</testsuites>