<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="FORMAT-1" tests="1" failures="0" errors="0">
    <properties>
      <property name="record" value="a7e144245fd370b5b2f3764c26676e8288ac4a6e3a573bade29a947a2a6fde80" />
      <property name="verdict" value="pass" />
      <property name="synthetic" value="true" />
    </properties>
    <testcase classname="FORMAT-1" name="A">
      <system-out>ER accuracy: lower bound ≥ 80.0% required, 95.0% found.</system-out>
    </testcase>
  </testsuite>
</testsuites>
