package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("once")
class DocsTest {
  private static final String IMPORTS =
      """
      import dev.ferrule.*;
      import java.nio.*;
      import java.nio.file.*;
      import java.time.*;
      import java.util.*;
      import java.util.concurrent.*;
      """;

  @Test
  void theGuidesExamplesCompileRunAndPrintWhatTheySay(@TempDir Path folder) throws Exception {
    String guide =
        Files.readString(FerruleTest.ROOT.resolve("README.md"))
            + Files.readString(FerruleTest.ROOT.resolve("docs/java.md"))
            + Files.readString(FerruleTest.ROOT.resolve("docs/tables.md"))
            + Files.readString(FerruleTest.ROOT.resolve("docs/text.md"))
            + Files.readString(FerruleTest.ROOT.resolve("docs/images.md"));
    runExamples(guide, "", Child.CLASS_PATH, folder);
  }

  /** Returns the part of docs/jvm-services.md under a heading. */
  static String servicesSection(String heading) throws IOException {
    String page = Files.readString(FerruleTest.ROOT.resolve("docs/jvm-services.md"));
    return page.split("\n## " + heading + "\n")[1].split("\n## ")[0];
  }

  /** A comment {@code // prints X} in an example is a line that it must print. */
  static void runExamples(String guide, String imports, String classPath, Path folder)
      throws Exception {
    List<String> examples = matches("(?s)```java\n(.*?)```", guide);
    assertFalse(examples.isEmpty());
    String body = "{\n" + String.join("}\n{\n", examples) + "}\n";
    Files.writeString(
        folder.resolve("Guide.java"),
        IMPORTS
            + imports
            + "class Guide { public static void main(String[] a) throws Exception {"
            + body
            + "}}");
    for (String name :
        List.of(
            "mlp.onnx",
            "accumulator.onnx",
            "zipmap.onnx",
            "cat.jpg",
            "churn.ubj",
            "convnet.prototxt",
            "convnet.caffemodel")) {
      Files.copy(FerruleTest.MODELS.resolve(name), folder.resolve(name));
    }
    copyFolder("image_folder", folder.resolve("resnet-50"));
    copyFolder("all-MiniLM-L6-v2", folder.resolve("all-MiniLM-L6-v2"));
    copyFolder("text/reranker", folder.resolve("reranker"));
    Files.copy(FerruleTest.model("scale_2"), folder.resolve("model.onnx"));
    Files.copy(FerruleTest.model("scale_3"), folder.resolve("retrained.onnx"));
    Files.write(folder.resolve("photo.png"), FormatsTest.png(40, 30));
    ProcessBuilder java =
        new ProcessBuilder(
            Child.JAVA,
            "-Xcheck:jni",
            "-Dslf4j.internal.verbosity=ERROR",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            classPath,
            "Guide.java");
    assertEquals(
        matches("// prints (.*)", guide),
        Child.run(java.directory(folder.toFile())).lines().toList());
  }

  private static void copyFolder(String name, Path destination) throws IOException {
    Path source = FerruleTest.MODELS.resolve(name);
    try (Stream<Path> files = Files.walk(source)) {
      for (Path file : files.toList()) {
        Files.copy(file, destination.resolve(source.relativize(file)));
      }
    }
  }

  private static List<String> matches(String pattern, String text) {
    return Pattern.compile(pattern).matcher(text).results().map(match -> match.group(1)).toList();
  }
}
