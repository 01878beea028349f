<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="COMPARISON-001" tests="5" failures="0" errors="0">
    <properties>
      <property name="record" value="635c054a4b0e9c4ce5afd2807eeb2db22fc16315635da7097a99d7bcb96a3dda" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="COMPARISON-001" name="ER-1">
      <system-out>ER accuracy, candidate minus previous (the worst of 2): lower bound ≥ −20.0% required, −5.2% found.</system-out>
    </testcase>
    <testcase classname="COMPARISON-001" name="ER-2">
      <system-out>ER TRR, candidate minus cleared (the worst of 2): lower bound ≥ −20.0% required, −9.3% found.</system-out>
    </testcase>
    <testcase classname="COMPARISON-001" name="ER-3">
      <system-out>ER false negative rate, candidate minus previous (the worst of 2): upper bound ≤ 20.0% required, 6.1% found.</system-out>
    </testcase>
    <testcase classname="COMPARISON-001" name="ER-4">
      <system-out>ER false positive rate, candidate minus cleared (the worst of 2): upper bound ≤ 20.0% required, 9.8% found.</system-out>
    </testcase>
    <testcase classname="COMPARISON-001" name="ER-5">
      <system-out>ER AUC, candidate minus cleared: lower bound ≥ −0.200 required, −0.076 found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
