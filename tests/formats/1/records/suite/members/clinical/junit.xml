<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="CLINICAL-003" tests="4" failures="0" errors="0">
    <properties>
      <property name="record" value="aaf987c5df768f4b97e0cbbde8b68498adb2d770cc7b1faaea6803dff1af4f19" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="CLINICAL-003" name="ER-1">
      <system-out>ER accuracy: lower bound ≥ 44.0% required, 95.3% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-003" name="ER-2">
      <system-out>ER TRR: lower bound ≥ 30.0% required, 68.3% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-003" name="ER-3">
      <system-out>ER false negative rate: upper bound ≤ 35.0% required, 4.6% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-003" name="ER-4">
      <system-out>ER false positive rate: upper bound ≤ 50.0% required, 16.8% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
