<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.ferrule</groupId>
    <artifactId>ferrule-spark-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>ferrule-spark_2.12</artifactId>
  <name>Ferrule for Spark 3.5</name>
  <description>Scores rows and extracts features on Apache Spark 3.5, with Scala 2.12.</description>

  <profiles>
    <profile>
      <id>spark-from-repository</id>
      <activation>
        <property><name>!spark3.classpath</name></property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-mllib_2.12</artifactId>
          <version>3.5.10</version>
          <scope>provided</scope>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <!-- `make` names a jar whose manifest lists PySpark's jars, so that Spark is downloaded once. -->
      <id>spark-from-disk</id>
      <activation>
        <property><name>spark3.classpath</name></property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-classpath</artifactId>
          <version>0</version>
          <scope>system</scope>
          <systemPath>${spark3.classpath}</systemPath>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
