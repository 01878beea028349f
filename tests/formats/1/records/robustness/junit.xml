<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="ROBUSTNESS-001" tests="3" failures="1" errors="0">
    <properties>
      <property name="record" value="94338225890d90077ff720012ce9d235f534172ae79189b715f9a4c3b0e50e0d" />
      <property name="verdict" value="fail" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="ROBUSTNESS-001" name="ER-1">
      <failure message="ER flip rate, with brightness 0.05 (the worst of 3): upper bound ≤ 50.0% required, 59.2% found.">ER flip rate, with brightness 0.05 (the worst of 3): upper bound ≤ 50.0% required, 59.2% found.</failure>
    </testcase>
    <testcase classname="ROBUSTNESS-001" name="ER-2">
      <system-out>ER no result rate, with brightness -0.05 (the worst of 3): upper bound ≤ 50.0% required, 16.8% found.</system-out>
    </testcase>
    <testcase classname="ROBUSTNESS-001" name="ER-3">
      <system-out>ER new error rate, with brightness -0.05 (the worst of 3): upper bound ≤ 50.0% required, 16.8% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
