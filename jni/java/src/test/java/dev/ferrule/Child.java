package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A child process, for tests that would disturb this JVM. */
record Child(Process process, Path output) {
  static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();

  /** A JVM like this one, for a method of {@link Scenarios}. */
  static ProcessBuilder scenario(String name, String... jvmOptions) {
    List<String> command = new ArrayList<>(List.of(JAVA, "-Xcheck:jni", "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of("-XX:+UseSerialGC", "--enable-native-access=ALL-UNNAMED"));
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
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
      Files.delete(output);
    }
  }
}
