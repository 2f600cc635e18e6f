<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="rdmascope" tests="2" failures="0" errors="0" skipped="0" time="2.180" timestamp="2026-12-25T19:56:02" hostname="lab1">
    <properties>
      <property name="kernel" value="6.12.122+deb12-amd64"></property>
      <property name="not_watched.kasan" value="not in this kernel; &#34;rdmascope lab kernel build --sanitize&#34; adds it"></property>
      <property name="not_watched.lockdep" value="not in this kernel; &#34;rdmascope lab kernel build --sanitize&#34; adds it"></property>
      <property name="not_watched.kmemleak" value="not in this kernel, or debugfs is not mounted; &#34;--kernel debug --append kmemleak=on&#34; has it in the lab"></property>
    </properties>
    <testcase name="baseline" classname="rdmascope" time="0.170">
      <system-out>saved 81 trace events and the CM counters of 1 port</system-out>
    </testcase>
    <testcase name="trace" classname="rdmascope" time="1.838">
      <system-out>4 connections, each with its whole sequence in order</system-out>
    </testcase>
  </testsuite>
</testsuites>
