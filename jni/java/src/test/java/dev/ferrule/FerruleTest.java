package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Deque;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** Helpers, and two checks on every test: no native leak, and no JNI warning from the JVM. */
@Timeout(value = 180, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class FerruleTest {
  static final Path ROOT = Path.of(System.getProperty("ferrule.root", "../..")).toAbsolutePath();
  static final Path MODELS =
      Path.of(Objects.requireNonNullElse(System.getenv("FERRULE_MODELS"), ROOT + "/build/models"))
          .toAbsolutePath();
  static final long FOR_EVER = 1L << 62;

  private static boolean hasInbox;

  private final Deque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();
  private Counters before;

  @BeforeEach
  final void count() {
    if (!hasInbox) {
      // The first future makes the one handle that lives as long as the JVM.
      try (Session session = Session.open(model("scalar"));
          Blob x = Blob.of(1f)) {
        session.submit(Map.of("x", x)).join().close();
      }
      eventually("only the inbox is alive", () -> Ferrule.counters().liveBytes() == 0);
      hasInbox = true;
    }
    before = Ferrule.counters();
  }

  /** No collection is asked for, so the cleaner cannot hide what Ferrule forgot to close. */
  @AfterEach
  final void leaksNothing() throws Exception {
    while (!opened.isEmpty()) {
      opened.pop().close();
    }
    eventually("the counters return to " + before, this::isBackAtStart);
  }

  @AfterAll
  static void jvmSawNoMisuseOfJni() throws IOException {
    assertNoJniWarning(Files.readString(Path.of("target/jvm.log"), StandardCharsets.ISO_8859_1));
  }

  static void assertNoJniWarning(String output) {
    assertFalse(output.matches("(?s).*(WARNING in native|WARNING: JNI|Warning: ).*"), output);
  }

  final boolean isBackAtStart() {
    Counters now = Ferrule.counters();
    return now.liveHandles() <= before.liveHandles() && now.liveBytes() <= before.liveBytes();
  }

  /** Closes it after the test. */
  final <T extends AutoCloseable> T closing(T resource) {
    opened.push(resource);
    return resource;
  }

  /** Closes its blobs after the test. */
  final Map<String, Blob> closingAll(Map<String, Blob> blobs) {
    blobs.values().forEach(this::closing);
    return blobs;
  }

  static Path model(String name) {
    return MODELS.resolve(name + ".onnx");
  }

  static byte[] bytes(Path file) {
    try {
      return Files.readAllBytes(file);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static SessionOptions oneThread() {
    return new SessionOptions().threads(1);
  }

  final Session open(String name) {
    return open(name, oneThread());
  }

  final Session open(String name, SessionOptions options) {
    return closing(Session.open(model(name), options));
  }

  final Blob row(float... values) {
    return closing(Blob.of(values, 1, values.length));
  }

  final Map<String, Blob> x(float... values) {
    return Map.of("x", row(values));
  }

  final Map<String, Blob> trips(long count) {
    return Map.of("trips", closing(Blob.of(count)));
  }

  /** The first output for the input {@code x}. */
  final Blob run(Session session, Blob x) {
    return closing(session.run(Map.of("x", x))).get(0);
  }

  static float[] floats(Outputs outputs) {
    try (outputs) {
      return outputs.get(0).toFloatArray();
    }
  }

  /** 0, 1, 2 and so on. */
  static float[] ramp(int count) {
    float[] values = new float[count];
    IntStream.range(0, count).forEach(i -> values[i] = i);
    return values;
  }

  static <T extends Throwable> T fails(Class<T> kind, Executable action, String... words) {
    T failure = assertThrows(kind, action);
    for (String word : words) {
      assertTrue(failure.getMessage().contains(word), () -> word + " is not in: " + failure);
    }
    return failure;
  }

  static <T extends Throwable> T fails(Class<T> kind, Future<?> future, String... words) {
    return fails(
        kind,
        () -> {
          throw assertThrows(ExecutionException.class, future::get).getCause();
        },
        words);
  }

  static void eventually(String what, BooleanSupplier condition) {
    long deadline = System.nanoTime() + 20_000_000_000L;
    while (!condition.getAsBoolean()) {
      assertTrue(System.nanoTime() < deadline, () -> "never: " + what + "; " + Ferrule.counters());
      LockSupport.parkNanos(2_000_000);
    }
  }

  static void afterCollections(String what, BooleanSupplier condition) {
    eventually(
        what,
        () -> {
          System.gc();
          return condition.getAsBoolean();
        });
  }

  static <T> Future<T> inBackground(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  static void inParallel(int threads, IntConsumer work) throws Exception {
    for (Future<Object> task :
        IntStream.range(0, threads)
            .mapToObj(i -> inBackground(Executors.callable(() -> work.accept(i))))
            .toList()) {
      task.get();
    }
  }

  /** Waits until a run is reading the {@code trips} input, which then refuses writes. */
  static void awaitRunOn(Blob trips) {
    long value = trips.getLong();
    eventually(
        "the run starts",
        () -> {
          try {
            trips.setLong(value);
            return false;
          } catch (BusyException running) {
            return true;
          }
        });
  }

  /**
   * Starts a run that reads {@code trips}, and returns once it is running. The run is retried if a
   * write by {@link #awaitRunOn} makes it fail as busy.
   */
  static <T> Future<T> whileRunning(Blob trips, Callable<T> work) {
    trips.getLong();
    Future<T> running =
        inBackground(
            () -> {
              while (true) {
                try {
                  return work.call();
                } catch (BusyException probed) {
                  Thread.yield();
                }
              }
            });
    awaitRunOn(trips);
    return running;
  }

  /** Starts a run of the endless model that keeps a runner thread busy until it is cancelled. */
  final CompletableFuture<Outputs> occupy(Session session) {
    CompletableFuture<Outputs> future = session.submit(trips(FOR_EVER));
    closing(() -> future.cancel(true));
    eventually("the run leaves the queue", () -> session.stats().get("queue_depth") == 0);
    return future;
  }
}
