package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What {@code make install-java} put in the local repository, used from outside the checkout. */
@Tag("once")
class InstallTest {
  private static final Path CONSUMER = FerruleTest.ROOT.resolve("jni/java/src/test/consumer");

  @TempDir Path project;
  private String installed;

  @BeforeEach
  void findTheInstall() {
    assumeTrue(Boolean.getBoolean("ferrule.installed"), "only `make test-java` installs first");
    installed =
        "%s/dev/ferrule/ferrule/%2$s/ferrule-%2$s"
            .formatted(System.getProperty("localRepository"), Ferrule.version());
  }

  @Test
  void aNewProjectRunsFromASpringBootJarAndOnTheModulePath() throws Exception {
    Path sources = Files.createDirectories(project.resolve("src/main/java/app"));
    Path resources = Files.createDirectories(project.resolve("src/main/resources"));
    Files.copy(CONSUMER.resolve("pom.xml"), project.resolve("pom.xml"));
    Files.copy(CONSUMER.resolve("App.java"), sources.resolve("App.java"));
    Files.copy(FerruleTest.model("scale_2"), resources.resolve("model.onnx"));
    String repository = "-Dmaven.repo.local=" + System.getProperty("localRepository");
    Child.run(
        new ProcessBuilder(
                "mvn", "-B", "-q", repository, "-Dferrule.version=" + Ferrule.version(), "package")
            .directory(project.toFile()));

    for (List<String> launch :
        List.of(
            List.of("--enable-native-access=ALL-UNNAMED", "-jar", "target/app-1.jar"),
            List.of(
                "--enable-native-access=dev.ferrule",
                "-p",
                installed + ".jar",
                "--add-modules=dev.ferrule",
                "-cp",
                "target/classes",
                "app.App"))) {
      ProcessBuilder java =
          new ProcessBuilder(
              Child.JAVA, "-Dferrule.tmpdir=" + Files.createTempDirectory(project, "tmp"));
      java.command().addAll(launch);
      java.environment().clear();
      assertEquals(
          "[2.0, 4.0, 6.0, 8.0]\n[2.0, 4.0, 6.0, 8.0]",
          Child.run(java.directory(project.toFile())));
    }
  }

  @Test
  void theJarsHoldLicencesSourcesAndJavadoc() throws Exception {
    for (List<String> expected :
        List.of(
            List.of(".jar", "META-INF/LICENSE-MIT"),
            List.of(".jar", "dev/ferrule/native/linux-x86_64/onnxruntime-LICENSE.txt"),
            List.of("-sources.jar", "dev/ferrule/Session.java"),
            List.of("-javadoc.jar", "dev.ferrule/dev/ferrule/Session.html"))) {
      try (ZipFile jar = new ZipFile(installed + expected.get(0))) {
        assertNotNull(jar.getEntry(expected.get(1)), expected.toString());
      }
    }
  }
}
