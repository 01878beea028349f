<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="CLINICAL-004" tests="2" failures="0" errors="0">
    <properties>
      <property name="record" value="2a68357abf69678b2b946db1ae61f51160904663693294e2f56c541e7a21c9ea" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="CLINICAL-004" name="ER-1">
      <system-out>ER accuracy: lower bound ≥ 50.0% required, 71.5% found.</system-out>
    </testcase>
    <testcase classname="CLINICAL-004" name="ER-2">
      <system-out>ER TRR: lower bound ≥ 20.0% required, 61.5% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
