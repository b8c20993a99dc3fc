<?xml version="1.0" encoding="UTF-8"?>
<!-- Spring's test support logs before application.properties is read, so the level is set here. -->
<configuration>
  <include resource="org/springframework/boot/logging/logback/defaults.xml"/>
  <include resource="org/springframework/boot/logging/logback/console-appender.xml"/>
  <root level="WARN">
    <appender-ref ref="CONSOLE"/>
  </root>
</configuration>
