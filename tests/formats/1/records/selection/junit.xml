<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="SELECTION-001" tests="1" failures="1" errors="0">
    <properties>
      <property name="record" value="293767c798371b51af2ed9425526d16b9bb36c351df9e3607379967306af8b42" />
      <property name="verdict" value="fail" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="SELECTION-001" name="ER-1">
      <failure message="ER AUC: lower bound ≥ 0.550 required, 0.478 found.">ER AUC: lower bound ≥ 0.550 required, 0.478 found.</failure>
    </testcase>
  </testsuite>
</testsuites>
