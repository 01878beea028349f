<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="CLINICAL-002" tests="10" failures="1" errors="0">
    <properties>
      <property name="record" value="636cc66141336ccf687664d8c19c650affb54093f3ecd889dd5d6bd37e0f2bf0" />
      <property name="verdict" value="fail" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="CLINICAL-002" name="ER-1">
      <failure message="ER accuracy: lower bound ≥ 99.0% required, 85.1% found.">ER accuracy: lower bound ≥ 99.0% required, 85.1% found.</failure>
    </testcase>
    <testcase classname="CLINICAL-002" name="ER-2">
      <system-out>ER TRR: lower bound ≥ 30.0% required, 96.0% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="ER-3">
      <system-out>ER false negative rate: upper bound ≤ 35.0% required, 14.8% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="ER-4">
      <system-out>ER accuracy: lower bound ≥ 40.0% required, 85.1% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="PR-1">
      <system-out>PR accuracy: lower bound ≥ 42.0% required, 81.9% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="PR-2">
      <system-out>PR TRR: lower bound ≥ 20.0% required, 69.3% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="PR-3">
      <system-out>PR false negative rate: upper bound ≤ 42.0% required, 4.2% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="HER2-1">
      <system-out>HER2 NPV: lower bound ≥ 47.0% required, 89.4% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="HER2-2">
      <system-out>HER2 TRR: lower bound ≥ 25.0% required, 79.0% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-002" name="HER2-3">
      <system-out>HER2 false negative rate: upper bound ≤ 88.0% required, 53.5% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
