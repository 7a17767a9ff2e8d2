<?xml version="1.0" encoding="UTF-8"?>
<!-- Two modules compile the one source in src/, each against its Spark. This parent is never published. -->
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         child.project.url.inherit.append.path="false"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.ferrule</groupId>
    <artifactId>ferrule-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>ferrule-spark-parent</artifactId>
  <packaging>pom</packaging>
  <name>Ferrule's Spark modules</name>

  <modules>
    <module>spark3</module>
    <module>spark4</module>
  </modules>

  <properties>
    <doclint>all</doclint>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.ferrule</groupId>
      <artifactId>ferrule</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>${project.basedir}/../src/main/java</sourceDirectory>
    <resources>
      <resource>
        <directory>${project.basedir}/../src/main/resources</directory>
        <filtering>true</filtering>
      </resource>
      <resource>
        <!-- With the jar on Python's path, PySpark jobs need neither the wheel nor its native library. -->
        <directory>${project.basedir}/../../../python-ctypes</directory>
        <includes>
          <include>ferrule/spark.py</include>
        </includes>
      </resource>
      <resource>
        <directory>${project.basedir}/../../..</directory>
        <targetPath>META-INF</targetPath>
        <includes>
          <include>LICENSE*</include>
        </includes>
      </resource>
    </resources>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <configuration>
            <proc>none</proc>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <configuration>
            <detectOfflineLinks>false</detectOfflineLinks>
            <excludePackageNames>dev.ferrule.spark.lmdb,dev.ferrule.spark.plan</excludePackageNames>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
    <plugins>
      <plugin>
        <artifactId>maven-deploy-plugin</artifactId>
        <inherited>false</inherited>
        <configuration>
          <skip>true</skip>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
