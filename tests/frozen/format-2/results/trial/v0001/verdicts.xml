<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="3" failures="0" errors="0" name="trial">
  <testsuite tests="1" failures="0" errors="0" name="trial">
    <testcase classname="trial" name="campaign">
      <properties />
      <system-out>nodes: 1 pass</system-out>
    </testcase>
  </testsuite>
  <testsuite tests="2" failures="0" errors="0" name="n1">
    <testcase classname="n1" name="node">
      <properties />
      <system-out>devices: 1 pass</system-out>
    </testcase>
    <testcase classname="n1" name="gpu:0">
      <properties>
        <property name="model" value="Simulated S1" />
        <property name="uuid" value="GPU-n1-0" />
        <property name="pci" value="0000:00:00.0" />
      </properties>
      <system-out>burn duration=60 precision=fp32 pattern=steady: simulated error 0 (limit 1) | mine n=3 command=5f95b9b8c6: simulated error 0 (limit 1) | mine n=3 command=5f95b9b8c6: time 900 s is within its limit</system-out>
    </testcase>
  </testsuite>
</testsuites>