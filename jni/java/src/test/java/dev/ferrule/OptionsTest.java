package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OptionsTest extends FerruleTest {
  @TempDir Path folder;

  /** The keys of a scope, with a family such as {@code dim.<symbol>} as {@code dim.}. */
  private Set<String> keys(String scope) {
    Set<String> keys = new TreeSet<>();
    for (String[] row : closing(Reply.blob(Native.optionTable())).toArray(String[][].class)) {
      if (row[0].equals(scope)) {
        keys.add(row[1].replaceAll("<.*", ""));
      }
    }
    return keys;
  }

  private Object example(Class<?> type, int choice) {
    if (type.isEnum()) {
      return type.getEnumConstants()[choice % type.getEnumConstants().length];
    } else if (type == Map.class) {
      return Map.of("a", 1);
    } else if (type == ImageOptions.class) {
      return new ImageOptions().mirror(true);
    } else if (type.isArray()) {
      Object array = Array.newInstance(type.getComponentType(), 1);
      Array.set(array, 0, example(type.getComponentType(), choice));
      return array;
    }
    return Map.of(
            int.class,
            1,
            long.class,
            1L,
            double.class,
            0.5,
            byte.class,
            (byte) 1,
            boolean.class,
            true,
            String.class,
            "a",
            Path.class,
            folder,
            Blob.class,
            row(1),
            Dimension.class,
            Dimension.ANY)
        .get(type);
  }

  /** Calls each typed setter, with each constant of an enum, and has the core check the value. */
  private Set<String> keysOfSetters(Object options, Settings settings) throws Exception {
    for (Method setter : options.getClass().getMethods()) {
      if (setter.getReturnType() == options.getClass() && !setter.getName().equals("set")) {
        for (int choice : new int[] {0, 1, 2, 3, 4, 5}) {
          setter.invoke(
              options,
              Arrays.stream(setter.getParameterTypes())
                  .map(type -> example(type, choice))
                  .toArray());
          settings.toNative().close();
        }
      }
    }
    return new TreeSet<>(
        settings.toMap().keySet().stream().map(key -> key.replaceAll("\\..*", ".")).toList());
  }

  @Test
  void everyOptionOfTheCoreHasATypedSetter() throws Exception {
    SessionOptions session = new SessionOptions();
    assertEquals(keys("session"), keysOfSetters(session, session.settings));
    ImageOptions image = new ImageOptions();
    assertEquals(keys("image"), keysOfSetters(image, image.settings));
    PackageOptions pack = new PackageOptions();
    assertEquals(keys("package"), keysOfSetters(pack, pack.settings));
  }

  @Test
  void everyRunOptionHasATypedSetterAndGetter() {
    assertEquals(
        Set.of(
            "adapters",
            "config.",
            "log_level",
            "log_verbosity",
            "prompt",
            "prompt_name",
            "tag",
            "terminate"),
        keys("run"));
    RunOptions options = closing(new RunOptions());
    assertEquals(Optional.empty(), options.logLevel());
    String tag = "é😀".repeat(100);
    options.tag(tag).logLevel(LogLevel.ERROR).logVerbosity(3).config("k", "v").terminate();
    assertEquals(
        List.of(tag, Optional.of(LogLevel.ERROR), 3, "v", true),
        List.of(
            options.tag(),
            options.logLevel(),
            options.logVerbosity(),
            options.config("k"),
            options.isTerminated()));
    options.prompt("query: ").promptName("document");
    assertEquals(List.of("query: ", "document"), List.of(options.prompt(), options.promptName()));
    fails(ArgumentException.class, () -> options.set("tga", "x"), "\"tag\"");
  }

  @Test
  void anAdapterChangesOnlyTheRunsThatUseIt() throws IOException {
    // A list must escape a comma and a backslash. On Windows the latter ends a folder's name.
    Path adapter = folder.resolve("a,b\\c.onnx_adapter");
    Files.createDirectories(adapter.getParent());
    Files.copy(MODELS.resolve("adaptable.onnx_adapter"), adapter);
    RunOptions options = closing(new RunOptions()).adapters(List.of(adapter));
    assertEquals(List.of(adapter), options.adapters());
    Session session = open("adaptable");
    assertArrayEquals(new float[] {11, 21, 31, 41}, floats(session.run(x(1, 1, 1, 1), options)));
    assertArrayEquals(new float[] {1, 1, 1, 1}, floats(session.run(x(1, 1, 1, 1))));
  }

  @Test
  void badOptionsAreNamedAtOpen() {
    fails(ArgumentException.class, () -> open("relu", oneThread().set("thread", 1)), "\"threads\"");
    fails(ArgumentException.class, () -> open("relu", oneThread().maxQueue(0)), "max_queue");
    fails(
        FerruleException.class,
        () -> open("relu", oneThread().customOps(folder.resolve("no.so"))),
        "no.so");
  }

  @Test
  void optionsAndSpecsSurviveSerialisation() throws Exception {
    SessionOptions options =
        oneThread().initializer("factor", closing(Blob.of(5f))).dim("batch", 1);
    List<TensorSpec> specs = open("zipmap").outputs();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(options);
      out.writeObject(specs);
    }
    ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()));
    SessionOptions shipped = (SessionOptions) in.readObject();
    assertEquals(options, shipped);
    assertNotEquals(
        options, new SessionOptions(options).initializer("factor", closing(Blob.of(6f))));
    assertEquals(specs, in.readObject());
    Session session = open("scale_2", shipped);
    assertEquals("float32[1, 4]", session.inputs().get(0).type());
    assertArrayEquals(new float[] {5, 10, 15, 20}, floats(session.run(x(1, 2, 3, 4))));
  }

  @Test
  void strictSymbolsRefusesWhatWouldBroadcast() {
    Map<String, Blob> inputs = Map.of("a", row(1, 2, 3, 4), "b", closing(Blob.of(new float[2][4])));
    assertEquals(8, floats(open("add").run(inputs)).length);
    fails(
        SpecException.class,
        () -> open("add", oneThread().strictSymbols(true)).run(inputs),
        "batch");
  }

  @Test
  void theOptimisedModelIsSavedCachedAndProfiled() throws IOException {
    Path saved = folder.resolve("mlp.ort");
    Path trace = folder.resolve("trace.json");
    Session session = open("mlp", oneThread().saveOptimized(saved).profile(trace));
    float[] expected = floats(session.run(x(ramp(16))));
    session.endProfiling();
    assertTrue(Files.readString(trace).contains("model_run"));
    assertArrayEquals(expected, floats(closing(Session.open(saved)).run(x(ramp(16)))), 1e-5f);
    for (int pass = 0; pass < 2; pass++) {
      Session cached = open("mlp", oneThread().cacheDir(folder.resolve("cache")));
      assertArrayEquals(expected, floats(cached.run(x(ramp(16)))), 1e-5f);
      assertNotEquals(0, folder.resolve("cache").toFile().list().length);
    }
  }

  @Test
  void aMissingProviderIsAnErrorUnlessAFallbackIsListed() {
    assertTrue(Ferrule.providers().contains("cpu"));
    assertEquals("builtin", open("mlp", oneThread()).engine());
    Session asked = open("mlp", oneThread().engine(SessionOptions.Engine.ONNXRUNTIME));
    assertEquals("onnxruntime", asked.engine());
    assertEquals("the option \"engine\" asks for ONNX Runtime", asked.engineReason());
    fails(FerruleException.class, () -> open("relu", oneThread().provider("cuda")), "cuda");
    assertEquals(List.of("cpu"), open("relu", oneThread().provider("cuda", "cpu")).providers());
  }

  @Test
  void tuningKeepsTheGivenOptions() {
    SessionOptions given = new SessionOptions().initializer("factor", closing(Blob.of(5f)));
    Tuning tuning = Ferrule.tune(model("scale_2"), x(1, 2, 3, 4), given, Duration.ofMillis(100));
    Tuning.Candidate first = tuning.candidates().get(0);
    assertEquals("cpu", first.provider());
    assertTrue(first.threads() > 0 && first.median().isPresent() && first.dropped().isEmpty());
    assertTrue(tuning.best().toMap().containsKey("threads"));
    assertEquals(5, floats(open("scale_2", tuning.best()).run(x(1, 2, 3, 4)))[0]);
  }

  @Test
  void theArenaCanBeCappedAndTrimmed() {
    Blob.zeros(DType.UINT8, 1 << 20).close();
    assertTrue(Ferrule.trim() >= 1 << 20);
    assertEquals(0, Ferrule.counters().arenaIdleBytes());
    Ferrule.configure("arena_limit", 1 << 20);
    closing(() -> Ferrule.configure("arena_limit", 0));
    fails(OutOfMemoryException.class, () -> Blob.of(new float[1 << 20]), "arena_limit");
  }

  @Test
  void logsReachTheSystemLoggerWithTheTagOnlyWhenAskedFor() {
    Queue<LogRecord> records = new ConcurrentLinkedQueue<>();
    Logger logger = Logger.getLogger("dev.ferrule");
    logger.setLevel(Level.ALL);
    logger.setFilter(record -> !records.add(record));
    Session session = open("gather");
    Map<String, Blob> good = Map.of("index", closing(Blob.of(new long[] {1})));
    floats(session.run(good, closing(new RunOptions()).tag("silent")));
    RunOptions errors = closing(new RunOptions()).tag("returned").logLevel(LogLevel.ERROR);
    fails(
        EngineException.class,
        () -> session.run(Map.of("index", closing(Blob.of(new long[] {99}))), errors));
    floats(
        session.run(
            good, closing(new RunOptions()).tag("é😀").logLevel(LogLevel.DEBUG).logVerbosity(4)));
    eventually(
        "a message comes",
        () -> records.stream().anyMatch(r -> r.getMessage().startsWith("[é😀] ")));
    assertFalse(
        records.stream().anyMatch(r -> r.getMessage().matches("(?s)\\[(silent|returned).*")));
    logger.setLevel(Level.OFF);
  }
}
