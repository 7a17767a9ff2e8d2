package dev.ferrule;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.atomic.LongAdder;

/**
 * Threads race run, close, cancel and reload, and check every result. It needs only the jar:
 *
 * <pre>java -Xms128m -Xmx128m -XX:+AlwaysPreTouch -cp ferrule.jar Soak.java MODELS [CALLS]</pre>
 *
 * <p>A fixed heap makes growth of the resident memory a sign of a native leak.
 */
final class Soak {
  private static final int THREADS = 4;
  private static final long MOST_GROWTH_MIB = 48;

  /** A session whose odd generations double and even ones triple, and what its callers share. */
  private record Target(Session session, RunOptions options, AtomicReference<Blob> shared) {}

  private final Path models;
  private final AtomicReferenceArray<Target> slots = new AtomicReferenceArray<>(2);
  private final LongAdder checked = new LongAdder();

  private Soak(Path models) {
    this.models = models;
  }

  public static void main(String[] arguments) throws Exception {
    long calls = arguments.length > 1 ? Long.parseLong(arguments[1]) : 10_000_000;
    System.out.println(run(Path.of(arguments[0]), calls));
  }

  static long residentMebibytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1")) >> 10;
  }

  static String run(Path models, long calls) throws Exception {
    Soak soak = new Soak(models);
    // This also makes the inbox of futures, which lives as long as the JVM.
    soak.race(calls / 5);
    long handles = settledHandles();
    long resident = residentMebibytes();
    soak.race(calls - calls / 5);
    long leaked = settledHandles() - handles;
    long growth = residentMebibytes() - resident;
    String report =
        "Java: %d calls, %d results checked, %d live handles, memory grew %d MiB"
            .formatted(calls, soak.checked.sum(), leaked, growth);
    boolean isLong = calls >= 1_000_000;
    if (leaked != 0 || isLong && growth > MOST_GROWTH_MIB || soak.checked.sum() < calls / 4) {
      throw new AssertionError(report);
    }
    return report;
  }

  /**
   * Futures that were cancelled release their handles a moment later, so this waits for a steady
   * count.
   */
  private static long settledHandles() throws InterruptedException {
    long before;
    do {
      before = Ferrule.counters().liveHandles();
      Thread.sleep(300);
    } while (Ferrule.counters().liveHandles() != before);
    Ferrule.trim();
    return before;
  }

  private void race(long calls) throws Exception {
    for (int slot = 0; slot < slots.length(); slot++) {
      slots.set(slot, open(slot));
    }
    AtomicLong left = new AtomicLong(calls);
    List<Callable<Void>> threads = new ArrayList<>();
    for (int seed = 0; seed < THREADS; seed++) {
      Random random = new Random(calls + seed);
      threads.add(
          () -> {
            while (left.getAndDecrement() > 0) {
              try {
                act(random);
              } catch (ClosedException
                  | CancelledException
                  | DeadlineException
                  | OverloadedException raced) {
                // Each is the right answer to losing a race.
              }
            }
            return null;
          });
    }
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    try {
      for (Future<Void> thread : pool.invokeAll(threads)) {
        thread.get();
      }
    } finally {
      pool.shutdown();
      for (int slot = 0; slot < slots.length(); slot++) {
        retire(slots.get(slot));
      }
    }
  }

  private Target open(int slot) {
    SessionOptions options = new SessionOptions().threads(1).maxBatch(8 * slot);
    Session session = Session.open(models.resolve("scale_2.onnx"), options);
    return new Target(session, new RunOptions(), new AtomicReference<>(filled(1, 200)));
  }

  private static void retire(Target target) {
    target.session.close();
    target.options.close();
    synchronized (target.shared) {
      target.shared.get().close();
    }
  }

  private void act(Random random) {
    int slot = random.nextInt(slots.length());
    Target target = slots.get(slot);
    Session session = target.session;
    int value = random.nextInt(1000);
    int choice = random.nextInt(10_000);
    try (Blob x = filled(value, random.nextInt(8) == 0 ? 200 : 1)) {
      Map<String, Blob> inputs = Map.of("x", x);
      if (choice < 2) {
        retire(slots.getAndSet(slot, open(slot)));
      } else if (choice < 5) {
        synchronized (session) {
          session.reload(
              models.resolve(session.generation() % 2 == 1 ? "scale_3.onnx" : "scale_2.onnx"));
        }
      } else if (choice < 100) {
        target.options.terminate(true).terminate(false);
      } else if (choice < 200) {
        synchronized (target.shared) {
          // This throws once the session is retired, so that no new blob is left behind.
          session.generation();
          target.shared.getAndSet(filled(1, 200)).close();
        }
      } else if (choice < 700) {
        submit(session, inputs, value, random.nextBoolean());
      } else if (choice < 1000) {
        try (Blob y = x.copy();
            BoundCall call = session.bind(inputs, Map.of("y", y))) {
          call.run();
          check(y, value, call.generation());
        }
      } else if (choice < 2000) {
        check(session.run(Map.of("x", target.shared.get())), 1);
      } else if (choice < 3000) {
        check(
            session.run(inputs, null, target.options, Duration.ofNanos(random.nextInt(1_000_000))),
            value);
      } else {
        check(session.run(inputs), value);
      }
    }
  }

  private void submit(Session session, Map<String, Blob> inputs, int value, boolean cancel) {
    CompletableFuture<Outputs> future = session.submit(inputs);
    if (!(cancel && future.cancel(true))) {
      try {
        check(future.join(), value);
      } catch (CompletionException e) {
        throw e.getCause() instanceof FerruleException cause ? cause : e;
      }
    }
  }

  private static Blob filled(float value, int rows) {
    float[] values = new float[4 * rows];
    Arrays.fill(values, value);
    return Blob.of(values, rows, 4);
  }

  private void check(Outputs outputs, int value) {
    try (outputs) {
      check(outputs.get("y"), value, outputs.generation());
    }
  }

  private void check(Blob y, int value, long generation) {
    for (float found : y.toFloatArray()) {
      if (found != value * (generation % 2 == 1 ? 2 : 3)) {
        throw new AssertionError(
            "generation %d turned %d into %f".formatted(generation, value, found));
      }
    }
    checked.increment();
  }
}
