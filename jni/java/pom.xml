<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.ferrule</groupId>
    <artifactId>ferrule-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>ferrule</artifactId>
  <name>Ferrule</name>
  <description>Runs trained models inside Java programs.</description>

  <properties>
    <doclint>all</doclint>
    <ferrule.root>${project.basedir}/../..</ferrule.root>
    <!-- The folder that `make native` fills, and the platform that it was built for. -->
    <ferrule.native>${ferrule.root}/build/native</ferrule.native>
    <ferrule.platform>linux-x86_64</ferrule.platform>
    <!-- The folder that `make native-test` fills. -->
    <ferrule.native.test>${ferrule.root}/build/native-test</ferrule.native.test>
    <arrow.version>19.0.0</arrow.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-c-data</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-memory-unsafe</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>${ferrule.native}</directory>
        <targetPath>dev/ferrule/native/${ferrule.platform}</targetPath>
        <includes>
          <include>**/*ferrule_jni.*</include>
          <include>**/ferrule-worker*</include>
          <include>**/*onnxruntime_*</include>
          <include>**/*.txt</include>
        </includes>
      </resource>
      <resource>
        <directory>${ferrule.root}</directory>
        <targetPath>META-INF</targetPath>
        <includes>
          <include>LICENSE*</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>flatten-maven-plugin</artifactId>
        <configuration>
          <!-- Tools read the nullness annotations from the class files, without JSpecify's jar. -->
          <pomElements><dependencies>remove</dependencies></pomElements>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <useModulePath>false</useModulePath>
        </configuration>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <compilerArgs combine.children="append">
                <arg>-Xdoclint:all/protected</arg>
                <!-- It would have JSpecify required transitively, and so by every user's module. -->
                <arg>-Xlint:-exports</arg>
              </compilerArgs>
            </configuration>
          </execution>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <!-- Arrow's classes have annotations from libraries that it does not bring along. -->
              <compilerArgs combine.children="append">
                <arg>-Xlint:-classfile</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <useModulePath>false</useModulePath>
          <!-- The JVM reports misuse of JNI on its own output, which FerruleTest reads from this file. -->
          <argLine>-Xcheck:jni --enable-native-access=ALL-UNNAMED -XX:TieredStopAtLevel=1
            -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput -XX:LogFile=target/jvm.log
            --add-opens=java.base/java.nio=ALL-UNNAMED -Djdk.virtualThreadScheduler.parallelism=2</argLine>
          <environmentVariables>
            <LC_ALL>C.UTF-8</LC_ALL>
            <ORT_DISABLE_TELEMETRY>1</ORT_DISABLE_TELEMETRY>
          </environmentVariables>
          <systemPropertyVariables>
            <ferrule.root>${ferrule.root}</ferrule.root>
            <ferrule.native.test>${ferrule.native.test}</ferrule.native.test>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <!-- Adds a jar for each platform to a build whose native folder has all of them. -->
      <id>slim</id>
      <activation><property><name>ferrule.slim</name></property></activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-jar-plugin</artifactId>
            <executions>
              <execution>
                <id>linux-x86_64</id>
                <goals><goal>jar</goal></goals>
                <configuration>
                  <classifier>linux-x86_64</classifier>
                  <excludes><exclude>%regex[dev/ferrule/native/(?!linux-x86_64).+]</exclude></excludes>
                </configuration>
              </execution>
              <execution>
                <id>linux-aarch64</id>
                <goals><goal>jar</goal></goals>
                <configuration>
                  <classifier>linux-aarch64</classifier>
                  <excludes><exclude>%regex[dev/ferrule/native/(?!linux-aarch64).+]</exclude></excludes>
                </configuration>
              </execution>
              <execution>
                <id>windows-x86_64</id>
                <goals><goal>jar</goal></goals>
                <configuration>
                  <classifier>windows-x86_64</classifier>
                  <excludes><exclude>%regex[dev/ferrule/native/(?!windows-x86_64).+]</exclude></excludes>
                </configuration>
              </execution>
              <execution>
                <id>macos-aarch64</id>
                <goals><goal>jar</goal></goals>
                <configuration>
                  <classifier>macos-aarch64</classifier>
                  <excludes><exclude>%regex[dev/ferrule/native/(?!macos-aarch64).+]</exclude></excludes>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
