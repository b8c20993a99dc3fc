<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>examples</groupId>
  <artifactId>amqp-examples</artifactId>
  <version>1.0</version>
  <packaging>pom</packaging>

  <modules>
    <module>java</module>
    <module>spring</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <parameters>true</parameters>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.6</version>
        <configuration>
          <failIfNoTests>true</failIfNoTests>
          <!-- Stops a run that hangs outside a test, while connecting or shutting down. -->
          <forkedProcessTimeoutInSeconds>300</forkedProcessTimeoutInSeconds>
          <systemPropertyVariables>
            <!-- The examples block until a message comes; this is their one deadline. -->
            <junit.jupiter.execution.timeout.default>30s</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <!-- Every example is a test, so there is nothing to package. -->
          <skipIfEmpty>true</skipIfEmpty>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <dependencies>
          <dependency>
            <groupId>com.puppycrawl.tools</groupId>
            <artifactId>checkstyle</artifactId>
            <!-- Checkstyle 13 needs Java 21. -->
            <version>12.3.1</version>
          </dependency>
        </dependencies>
        <configuration>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
          <checkstyleRules>
            <module name="Checker">
              <module name="FileTabCharacter"/>
              <module name="NewlineAtEndOfFile"/>
              <module name="LineLength">
                <property name="max" value="110"/>
              </module>
              <module name="TreeWalker">
                <module name="AvoidStarImport"/>
                <module name="UnusedImports"/>
                <module name="EmptyCatchBlock"/>
                <module name="Indentation"/>
                <module name="NeedBraces"/>
                <module name="WhitespaceAfter"/>
              </module>
            </module>
          </checkstyleRules>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>check</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
