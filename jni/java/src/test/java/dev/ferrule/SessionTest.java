package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SessionTest extends FerruleTest {
  @TempDir Path folder;

  private void assertDoubles(Session session) {
    assertArrayEquals(new float[] {2, 4, 6, 8}, floats(closing(session).run(x(1, 2, 3, 4))));
  }

  @Test
  void opensFromBytesResourcesArchivesAndOddPaths() throws IOException {
    byte[] model = bytes(model("scale_2"));
    assertDoubles(Session.open(model));
    assertDoubles(Session.open(Files.write(folder.resolve("模型 é 😀.onnx"), model)));
    Path jar = folder.resolve("models.jar");
    try (FileSystem zip = FileSystems.newFileSystem(jar, Map.of("create", "true"))) {
      assertDoubles(Session.open(Files.write(zip.getPath("m.onnx"), model)));
    }
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()})) {
      assertDoubles(Session.openResource(loader, "m.onnx", oneThread()));
      Thread.currentThread().setContextClassLoader(loader);
      assertDoubles(Session.openResource("/m.onnx"));
      fails(NotFoundException.class, () -> Session.openResource("none.onnx"), "none.onnx");
    }
  }

  @Test
  void aFileThatIsNoModelIsDescribed() {
    String pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
    fails(ModelException.class, () -> Session.open(pointer.getBytes()), "LFS");
    fails(ModelException.class, () -> Session.open("<!DOCTYPE html><html>".getBytes()), "HTML");
    fails(ModelException.class, () -> Session.open(new byte[0]), "empty");
    fails(ModelException.class, () -> Session.open(Arrays.copyOf(bytes(model("mlp")), 999)), "cut");
    fails(NotFoundException.class, () -> Session.open(folder.resolve("ø.onnx")), "ø.onnx");
  }

  @Test
  void specsTellSizesSymbolsAndUnknownRank() {
    TensorSpec x = open("relu").inputs().get(0);
    assertEquals("x: float32[batch, 16]", x.toString());
    assertEquals(Optional.of(List.of(Dimension.of("batch"), Dimension.of(16))), x.dims());
    assertEquals(Optional.empty(), open("relu_any").inputs().get(0).dims());
    assertEquals(Optional.of(List.of()), open("scalar").inputs().get(0).dims());
    Session classifier = open("zipmap");
    assertEquals(Dimension.ANY, classifier.inputs().get(0).dims().orElseThrow().get(0));
    TensorSpec map = classifier.outputs().get(1).element().orElseThrow();
    assertEquals(List.of(Kind.MAP, DType.STRING), List.of(map.kind(), map.dtype()));
    assertEquals(DType.FLOAT32, map.element().orElseThrow().dtype());
    fails(UnsupportedOperationException.class, () -> classifier.inputs().clear());
  }

  @Test
  void fiveThousandInputsAreListedAndRun() {
    Session session = open("inputs_5000");
    assertEquals("x4999", session.inputs().get(4999).name());
    Map<String, Blob> inputs = new HashMap<>();
    session.inputs().forEach(spec -> inputs.put(spec.name(), closing(Blob.of(new float[] {2}))));
    assertArrayEquals(new float[] {10_000}, floats(session.run(inputs)));
    assertArrayEquals(new float[] {10_000}, floats(session.submit(inputs).join()));
  }

  @Test
  void specErrorsSayWhatToFix() {
    Session session = open("add");
    Blob good = row(1, 2, 3, 4);
    fails(SpecException.class, () -> session.run(Map.of("a", good)), "\"b\"");
    fails(
        SpecException.class,
        () -> session.run(Map.of("a", good, "bb", good)),
        "did you mean \"b\"");
    fails(
        SpecException.class, () -> session.run(Map.of("a", good, "b", row(1))), "\"b\"", "axis 1");
    Blob doubles = closing(Blob.of(new double[1][4]));
    fails(
        SpecException.class,
        () -> session.run(Map.of("a", doubles, "b", good)),
        "\"a\"",
        "float64",
        "cast");
    fails(
        SpecException.class,
        () -> session.run(Map.of("a", good, "b", good), List.of("sun")),
        "\"sum\"");
    fails(ArgumentException.class, () -> session.run(Map.of("a\0", good)), "NUL");
  }

  @Test
  void aNullOrClosedInputIsNamed() {
    Session session = open("scale_2");
    Map<String, Blob> closed = x(1, 2, 3, 4);
    closed.get("x").close();
    fails(ArgumentException.class, () -> session.run(Collections.singletonMap("x", null)), "\"x\"");
    fails(ClosedException.class, () -> session.run(closed), "\"x\"");
    fails(ClosedException.class, () -> session.submit(closed), "\"x\"");
  }

  @Test
  void anInputWithADefaultMayBeLeftOut() {
    Session session = open("with_default");
    assertFalse(session.inputs().get(0).isOptional());
    assertTrue(session.inputs().get(1).isOptional());
    assertArrayEquals(new float[] {2, 3, 4, 5}, floats(session.run(x(1, 1, 1, 1))));
  }

  @Test
  void outputsComeInTheOrderAskedFor() {
    Session session = open("two_outputs");
    assertEquals(List.of("double", "negative"), closing(session.run(x(1, 2, 3, 4))).names());
    Outputs swapped = closing(session.run(x(1, 2, 3, 4), List.of("negative", "double")));
    assertEquals(-1, swapped.get(0).getLong(0, 0));
    assertEquals(2, swapped.asMap().get("double").getLong(0, 0));
    Outputs one = closing(session.run(x(1, 2, 3, 4), List.of("negative")));
    fails(NotFoundException.class, () -> one.get("double"), "[negative]");
    fails(ArgumentException.class, () -> session.run(x(1, 2, 3, 4), List.of()), "empty");
  }

  @Test
  void anOutputOutlivesItsInputAndSessionAndFeedsAnotherRun() {
    for (int rows : new int[] {1, 5000}) {
      Session session = open("passthrough");
      Blob x = Blob.of(ramp(4 * rows), rows, 4);
      Blob same = run(session, x);
      x.write(new float[4 * rows]);
      x.close();
      session.close();
      assertEquals(6, run(open("scale_2"), same).getLong(0, 3));
    }
  }

  @Test
  void manyThreadsShareOneSession() throws Exception {
    Session session = open("scale_3");
    inParallel(
        8,
        thread -> {
          for (int i = 0; i < 1000; i++) {
            Blob x = Blob.of(new float[] {thread, i, 0, 1}, 1, 4);
            assertArrayEquals(
                new float[] {3 * thread, 3 * i, 0, 3}, floats(session.run(Map.of("x", x))));
          }
        });
    assertEquals(8000, session.stats().get("runs"));
  }

  @Test
  void metadataIsRealUtf8() {
    Map<String, String> metadata = open("metadata").metadata();
    assertEquals("Zoë 😀", metadata.get("custom.author"));
    assertEquals("7", metadata.get("version"));
  }

  @Test
  void externalWeightsComeFromBesideTheFileOrFromBytesAndAreThenLetGo() throws IOException {
    float[] expected = floats(open("mlp").run(x(ramp(16))));
    byte[] weights = bytes(MODELS.resolve("external.data"));
    Path model = Files.copy(model("external"), folder.resolve("external.onnx"));
    Path data = Files.write(folder.resolve("external.data"), weights);
    Session fromFile = closing(Session.open(model));
    Session fromBytes =
        closing(Session.open(bytes(model), oneThread().externalData("external.data", weights)));
    Files.write(data, new byte[0]);
    Files.write(model, new byte[0]);
    assertArrayEquals(expected, floats(fromFile.run(x(ramp(16)))), 1e-5f);
    assertArrayEquals(expected, floats(fromBytes.run(x(ramp(16)))), 1e-5f);
  }

  @Test
  void aSampleFitsItsSpec() {
    Map<String, Blob> sample = closingAll(open("with_default").sample(2));
    assertEquals(List.of("x"), List.copyOf(sample.keySet()));
    assertArrayEquals(
        new float[][] {{1, 1, 1, 1}, {1, 1, 1, 1}}, sample.get("x").toArray(float[][].class));
  }
}
