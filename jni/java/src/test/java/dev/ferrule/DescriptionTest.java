package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ferrule.RowIndependence.Answer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a session says about its model, and what an exception says about its cause. */
class DescriptionTest extends FerruleTest {
  @TempDir Path folder;

  @Test
  void theOptionsInForceHaveReloadsMergedInAndOpenAnEqualSession() {
    Path cache = Path.of("target", "relative-cache");
    Session session =
        open("scale_2", oneThread().cacheDir(cache).initializer("factor", closing(Blob.of(5f))));
    session.reload(model("scale_3"), new SessionOptions().deterministic(true), null);
    Map<String, String> options = session.options().toMap();
    assertEquals(
        List.of("1", "true"), List.of(options.get("threads"), options.get("deterministic")));
    assertEquals(cache.toAbsolutePath(), Path.of(options.get("cache_dir")));
    assertEquals(5, floats(open("scale_2", session.options()).run(x(1, 2, 3, 4)))[0]);
  }

  @Test
  void theFilesAreThoseThatTheModelWasReadFrom() throws IOException {
    assertEquals(
        List.of(model("external").toRealPath(), MODELS.resolve("external.data").toRealPath()),
        open("external").files());
    assertEquals(List.of(), closing(Session.open(bytes(model("relu")))).files());
  }

  @Test
  @Tag("once")
  void pathsThatAreNotAsciiComeBackInAJvmWithNoLocale() throws Exception {
    Files.copy(model("scale_2"), folder.resolve("modèle 1.onnx"));
    ProcessBuilder child = Child.scenario("reopensItsOwnFile", "-Dfolder=" + folder);
    child.environment().clear();
    assertEquals("2.0", Child.run(child));
  }

  @Test
  void rowIndependenceComesFromTheGraphOrTheCallersWord() {
    RowIndependence mixing = open("dynamic_quantized").rowIndependence();
    assertEquals(Answer.NO, mixing.answer());
    assertTrue(mixing.reason().contains("DynamicQuantizeLinear"), mixing::reason);
    RowIndependence assumed =
        open("dynamic_quantized", oneThread().assumeIndependentRows(true)).rowIndependence();
    assertEquals(List.of(Answer.YES, ""), List.of(assumed.answer(), assumed.reason()));
  }

  @Test
  void anUnknownAnswerIsSettledByASampleWithDifferentRows() {
    Session session = open("relu_any");
    assertEquals(Answer.UNKNOWN, session.rowIndependence().answer());
    assertEquals(Answer.UNKNOWN, session.rowIndependence(x(1, 2)).answer());
    Map<String, Blob> sample = Map.of("x", closing(Blob.of(ramp(8), 4, 2)));
    RunOptions terminated = closing(new RunOptions()).terminate();
    fails(CancelledException.class, () -> session.rowIndependence(sample, null, terminated, null));
    assertEquals(Answer.YES, session.rowIndependence(sample).answer());
  }

  @Test
  void anInputsTransformFollowsItsSpec() throws IOException {
    ImageTransform transform = closing(open("pixels_last").inputTransform(new ImageOptions()));
    Blob images = closing(transform.apply(List.of(FormatsTest.png(20, 30))));
    assertArrayEquals(new long[] {1, 6, 4, 1}, images.shape());
  }

  @Test
  void imageOptionsChangeTheModelsOwnTransformUnlessInheritIsOff() throws IOException {
    Path pack = folder.resolve("package");
    ImageTransform own = closing(new ImageTransform(new ImageOptions().mean(100)));
    Ferrule.pack(model("pixels"), pack, new PackageOptions(), oneThread(), own);
    Session session = closing(Session.open(pack));
    List<byte[]> image = List.of(FormatsTest.png(2, 1));
    ImageOptions mirror = new ImageOptions().mirror(true);
    assertArrayEquals(
        new float[] {-99, -100, -100, -100, 100, 100},
        closing(closing(session.inputTransform("image", mirror)).apply(image)).toFloatArray());
    assertArrayEquals(
        new float[] {1, 0, 0, 0, 200, 200},
        closing(closing(session.inputTransform(mirror.inherit(false))).apply(image))
            .toFloatArray());
    fails(FerruleException.class, () -> session.inputTransform("imag", mirror), "image");
  }

  @Test
  void anExceptionNamesTheInputOutputOrOptionAtFault() {
    Session session = open("scale_2");
    SpecException shape = fails(SpecException.class, () -> session.run(x(1, 2)));
    assertEquals(Optional.of("x"), shape.input());
    for (Optional<?> absent :
        List.of(shape.output(), shape.file(), shape.option(), shape.detail())) {
      assertEquals(Optional.empty(), absent);
    }
    assertEquals(
        Optional.of("x"),
        fails(ArgumentException.class, () -> session.run(Collections.singletonMap("x", null)))
            .input());
    assertEquals(
        Optional.of("y"),
        fails(FerruleException.class, () -> session.bind(x(1, 2, 3, 4), Map.of("y", row(0))))
            .output());
    assertEquals(
        Optional.of("max_queue"),
        fails(ArgumentException.class, () -> open("relu", oneThread().maxQueue(0))).option());
  }

  @Test
  void missingExternalDataIsNamedWithTheOptionThatSuppliesIt() throws IOException {
    Path alone = Files.copy(model("external"), folder.toRealPath().resolve("model.onnx"));
    NotFoundException missing = fails(NotFoundException.class, () -> Session.open(alone));
    assertEquals(Optional.of(alone.resolveSibling("external.data")), missing.file());
    SessionOptions supplied =
        oneThread().set(missing.option().orElseThrow(), MODELS.resolve("external.data"));
    assertEquals(16, floats(closing(Session.open(alone, supplied)).run(x(ramp(16)))).length);
  }

  @Test
  void theDetailOfABadImageIsTheSameAtAnyPosition() throws IOException {
    ImageTransform transform = closing(new ImageTransform(new ImageOptions()));
    byte[] good = FormatsTest.png(2, 2);
    byte[] bad = {1, 2, 3};
    FerruleException first = fails(FerruleException.class, () -> transform.apply(List.of(bad)));
    FerruleException second =
        fails(FerruleException.class, () -> transform.apply(List.of(good, bad)));
    assertEquals(first.detail().orElseThrow(), second.detail().orElseThrow());
    assertFalse(first.getMessage().equals(second.getMessage()));
  }
}
