<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="CLINICAL-001" tests="4" failures="0" errors="0">
    <properties>
      <property name="record" value="a911ea8c7974987ffa9180d5746a6816346eee176710155791ec3730bf81d598" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="CLINICAL-001" name="ER-1">
      <system-out>ER accuracy: lower bound ≥ 44.0% required, 95.7% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-001" name="ER-2">
      <system-out>ER TRR: lower bound ≥ 30.0% required, 75.7% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-001" name="ER-3">
      <system-out>ER false negative rate: upper bound ≤ 35.0% required, 2.7% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-001" name="ER-4">
      <system-out>ER false positive rate: upper bound ≤ 50.0% required, 22.8% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
