package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** A child process, for tests that would disturb this JVM. */
record Child(Process process, Path output) {
  static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();

  /** Its entries are absolute, so that a child may start in any folder, and on another drive. */
  static final String CLASS_PATH =
      Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
          .map(entry -> Path.of(entry).toAbsolutePath().toString())
          .collect(Collectors.joining(File.pathSeparator));

  /** A JVM like this one, for a method of {@link Scenarios}. */
  static ProcessBuilder scenario(String name, String... jvmOptions) {
    List<String> command = new ArrayList<>(List.of(JAVA, "-Xcheck:jni", "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of("-XX:+UseSerialGC", "--enable-native-access=ALL-UNNAMED"));
    command.addAll(List.of("-cp", CLASS_PATH));
    command.addAll(List.of(jvmOptions));
    command.addAll(List.of(Scenarios.class.getName(), name, FerruleTest.MODELS.toString()));
    return new ProcessBuilder(command);
  }

  static Child start(ProcessBuilder builder) throws IOException {
    Path output = Files.createTempFile("child", ".txt");
    return new Child(
        builder.redirectErrorStream(true).redirectOutput(output.toFile()).start(), output);
  }

  /** Runs the process, checks that it exits with 0, and returns all that it printed. */
  static String run(ProcessBuilder builder) throws Exception {
    return start(builder).finish(0);
  }

  String printed() {
    return Text.decode(FerruleTest.bytes(output)).strip().replace("\r\n", "\n");
  }

  String finish(int exitCode) throws Exception {
    try {
      assertTrue(process.waitFor(170, TimeUnit.SECONDS), this::printed);
      assertEquals(exitCode, process.exitValue(), this::printed);
      FerruleTest.assertNoJniWarning(printed());
      return printed();
    } finally {
      process.destroyForcibly();
      // Windows keeps the file until the child and its workers have ended.
      FerruleTest.eventually("the child's output is removed", output.toFile()::delete);
    }
  }
}
