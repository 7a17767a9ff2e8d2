package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.zip.ZipFile;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPath;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.w3c.dom.Document;

/** A Maven repository like the one in {@code dist/}, used from outside the checkout. */
@Tag("once")
class InstallTest {
  private static final Path CONSUMER = FerruleTest.ROOT.resolve("jni/java/src/test/consumer");
  private static final String TEXT_MODEL = FerruleTest.MODELS.resolve("text/wordpiece").toString();
  private static final String DOUBLED = "[2.0, 4.0, 6.0, 8.0]\n[2.0, 4.0, 6.0, 8.0]";

  @TempDir Path project;
  private Path repository;

  @BeforeEach
  void findTheRepository() {
    String folder = System.getProperty("ferrule.repository");
    assumeTrue(folder != null, "only `make test-java` makes the repository first");
    repository = Path.of(folder);
  }

  private Path file(String artifact, String ending) {
    return repository.resolve(
        "dev/ferrule/%s/%s/%1$s-%2$s%s".formatted(artifact, Ferrule.version(), ending));
  }

  private void copyTheProject(String buildFile) throws IOException {
    Path sources = Files.createDirectories(project.resolve("src/main/java/app"));
    Path resources = Files.createDirectories(project.resolve("src/main/resources"));
    Files.copy(CONSUMER.resolve(buildFile), project.resolve(buildFile));
    for (String name : List.of("App.java", "Adapters.java")) {
      Files.copy(CONSUMER.resolve(name), sources.resolve(name));
    }
    Files.copy(FerruleTest.model("scale_2"), resources.resolve("model.onnx"));
  }

  private void build(String... command) throws Exception {
    Child.run(new ProcessBuilder(command).directory(project.toFile()));
  }

  /** Runs Java with no environment, and returns what it prints. */
  private String java(String... arguments) throws Exception {
    ProcessBuilder java =
        new ProcessBuilder(
            Child.JAVA,
            "-Dferrule.tmpdir=" + Files.createTempDirectory(project, "tmp"),
            "-Dslf4j.internal.verbosity=ERROR",
            "--enable-native-access=ALL-UNNAMED");
    java.command().addAll(List.of(arguments));
    java.environment().clear();
    return Child.run(java.directory(project.toFile()));
  }

  /** Makes a local repository that shares all downloads with the real one, but lacks Ferrule. */
  private Path localRepositoryWithoutFerrule() throws IOException {
    Path real = Path.of(System.getProperty("localRepository"));
    Path copy = project.resolve("m2");
    for (String parent : List.of("", "dev")) {
      Path folder = Files.createDirectories(copy.resolve(parent));
      for (String name : real.resolve(parent).toFile().list()) {
        if (!List.of("dev", "ferrule").contains(name)) {
          Files.createSymbolicLink(folder.resolve(name), real.resolve(parent).resolve(name));
        }
      }
    }
    return copy;
  }

  @Test
  void aMavenProjectRunsFromASpringBootJar() throws Exception {
    copyTheProject("pom.xml");
    build(
        "mvn",
        "--batch-mode",
        "--quiet",
        "-Dmaven.repo.local=" + localRepositoryWithoutFerrule(),
        "-Dferrule.repository=" + repository.toUri(),
        "-Dferrule.version=" + Ferrule.version(),
        "package");
    assertEquals(DOUBLED + "\n16 1.0", java("-jar", "target/app-1.jar", TEXT_MODEL));
  }

  @Test
  void aGradleProjectRunsAndSoDoTheManualsExamplesOfTheAdapters() throws Exception {
    copyTheProject("build.gradle");
    build(
        "gradle",
        "--no-daemon",
        "--quiet",
        "-PferruleRepository=" + repository.toUri(),
        "-PferruleVersion=" + Ferrule.version(),
        "collectJars");
    assertEquals(DOUBLED + "\n16 1.0", java("-cp", "jars/*", "app.Adapters", TEXT_MODEL));
    DocsTest.runExamples(
        DocsTest.servicesSection("Metrics") + DocsTest.servicesSection("LangChain4j"),
        """
        import dev.ferrule.langchain4j.*;
        import dev.ferrule.micrometer.*;
        import dev.langchain4j.data.segment.*;
        import dev.langchain4j.model.embedding.*;
        import dev.langchain4j.model.scoring.*;
        import io.micrometer.core.instrument.*;
        import io.micrometer.core.instrument.simple.*;
        """,
        "jars/*",
        project);
  }

  @Test
  void aModuleCompilesWithoutWarningsAndRunsWithTheJarAlone() throws Exception {
    String jar = file("ferrule", ".jar").toString();
    Path module = project.resolve("module-info.java");
    Files.writeString(module, "open module app { requires dev.ferrule; }");
    Path classes = Files.createDirectory(project.resolve("classes"));
    Files.copy(FerruleTest.model("scale_2"), classes.resolve("model.onnx"));
    String[] arguments = {
      "-Xlint:all", "-Werror", "-p", jar, "-d", "" + classes, "" + module, CONSUMER + "/App.java"
    };
    assertEquals(
        0, ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, arguments));
    String path = jar + File.pathSeparator + classes;
    assertEquals(
        DOUBLED, java("--enable-native-access=dev.ferrule", "-p", path, "-m", "app/app.App"));
  }

  @ParameterizedTest
  @CsvSource({
    "ferrule, dev/ferrule/Session, 0",
    "ferrule-micrometer, dev/ferrule/micrometer/FerruleMetrics, 2",
    "ferrule-langchain4j, dev/ferrule/langchain4j/FerruleScoringModel, 2"
  })
  void eachArtifactHasWhatMavenCentralRequires(String artifact, String type, int dependencies)
      throws Exception {
    Path pom = file(artifact, ".pom");
    assertFalse(Files.readString(pom).contains("${"), "a property is left unresolved");
    Document xml = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(pom.toFile());
    XPath query = XPathFactory.newInstance().newXPath();
    for (String field :
        "name description url licenses/license/url developers/developer/name scm/connection"
            .split(" ")) {
      assertFalse(query.evaluate("/project/" + field, xml).isBlank(), field);
    }
    assertEquals("0", query.evaluate("count(/project/parent)", xml));
    assertEquals("" + dependencies, query.evaluate("count(//dependency)", xml));

    // `mvn install:install-file` reads the POM that is inside the jar.
    String embedded = "META-INF/maven/dev.ferrule/" + artifact + "/pom.xml";
    assertArrayEquals(Files.readAllBytes(pom), entry(file(artifact, ".jar"), embedded));
    entry(file(artifact, ".jar"), "META-INF/LICENSE-MIT");
    entry(file(artifact, "-sources.jar"), type + ".java");
    String module = "dev." + artifact.replace('-', '.') + "/";
    byte[] page = entry(file(artifact, "-javadoc.jar"), module + type + ".html");
    assertTrue(Text.decode(page).contains("Throws:"));
  }

  @Test
  void theJarHoldsTheLicenceOfItsRuntime() throws IOException {
    entry(
        file("ferrule", ".jar"),
        "dev/ferrule/native/" + NativeLibrary.platform() + "/onnxruntime-LICENSE.txt");
  }

  private static byte[] entry(Path jar, String name) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      assertNotNull(zip.getEntry(name), jar + " lacks " + name);
      return zip.getInputStream(zip.getEntry(name)).readAllBytes();
    }
  }
}
