<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="PRECISION-002" tests="6" failures="0" errors="0">
    <properties>
      <property name="record" value="80ed3f3e685097cce08b0059f74b20c8015db811a8e9df8310ba680c671df32f" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="PRECISION-002" name="ER-1">
      <system-out>ER agreement, across repeats: lower bound ≥ 45.0% required, 86.3% found.</system-out>
    </testcase>
    <testcase classname="PRECISION-002" name="ER-2">
      <system-out>ER agreement, across scanner: lower bound ≥ 42.0% required, 85.1% found.</system-out>
    </testcase>
    <testcase classname="PRECISION-002" name="ER-3">
      <system-out>ER positive agreement, across site: lower bound ≥ 42.0% required, 64.2% found.</system-out>
    </testcase>
    <testcase classname="PRECISION-002" name="ER-4">
      <system-out>ER negative agreement, across site: lower bound ≥ 38.0% required, 67.0% found.</system-out>
    </testcase>
    <testcase classname="PRECISION-002" name="ER-5">
      <system-out>ER opposite call rate: upper bound ≤ 18.0% required, 14.3% found.</system-out>
    </testcase>
    <testcase classname="PRECISION-002" name="ER-6">
      <system-out>ER score SD: upper bound ≤ 0.140 required, 0.028 found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
