<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="RELEASE-001" tests="10" failures="0" errors="0">
    <properties>
      <property name="record" value="a1f53fb706ab9c7d63b84a2d1f74db29046e69a64d1a2bb3602e3b58d07d37ca" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="RELEASE-001" name="clinical/ER-1">
      <system-out>ER accuracy: lower bound ≥ 44.0% required, 95.3% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="clinical/ER-2">
      <system-out>ER TRR: lower bound ≥ 30.0% required, 68.3% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="clinical/ER-3">
      <system-out>ER false negative rate: upper bound ≤ 35.0% required, 4.6% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="clinical/ER-4">
      <system-out>ER false positive rate: upper bound ≤ 50.0% required, 16.8% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-1">
      <system-out>ER agreement, across repeats: lower bound ≥ 45.0% required, 86.3% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-2">
      <system-out>ER agreement, across scanner: lower bound ≥ 42.0% required, 85.1% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-3">
      <system-out>ER positive agreement, across site: lower bound ≥ 42.0% required, 64.2% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-4">
      <system-out>ER negative agreement, across site: lower bound ≥ 38.0% required, 67.0% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-5">
      <system-out>ER opposite call rate: upper bound ≤ 18.0% required, 14.3% found.</system-out>
    </testcase>
    <testcase classname="RELEASE-001" name="precision/ER-6">
      <system-out>ER score SD: upper bound ≤ 0.140 required, 0.028 found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
