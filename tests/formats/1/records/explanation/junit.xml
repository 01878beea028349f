<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="EXPLANATION-001" tests="2" failures="0" errors="0">
    <properties>
      <property name="record" value="7a554f63e3153ced998b87af7222a0b3e9f4fa5547ff1e412177e9569625b812" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="EXPLANATION-001" name="X-1">
      <system-out>ER TCAV, Small nuclei, for positive: lower bound ≥ 0.900 required, 1.000 found.</system-out>
    </testcase>
    <testcase classname="EXPLANATION-001" name="X-2">
      <system-out>ER TCAV strength, Cell borders, for positive: upper bound ≤ 0.200 required, 0.199 found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
