package dev.ferrule.bench;

import dev.ferrule.SessionOptions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;

/** 32 threads send requests to one session, and each thread's last result is checked. */
final class Batching {
  private static final int THREADS = 32;
  private static final long ROUND_NANOS = 250_000_000;
  private static final int WARM_UP_ROUNDS = 3;
  private static final String TITLE = "Java, max_batch, 32 threads, ";
  private static final ExecutorService PLATFORM_THREADS =
      Executors.newCachedThreadPool(
          work -> {
            Thread thread = new Thread(work);
            thread.setDaemon(true);
            return thread;
          });

  /** {@code threads} callers who each send {@code rows} rows with every call. */
  record Side(Callable<Object> call, int threads, int rows, ExecutorService pool) {
    Side(Callable<Object> call, int threads, int rows) {
      this(call, threads, rows, PLATFORM_THREADS);
    }
  }

  /** Rows a second, and the median and 99th percentile of latency in milliseconds. */
  record Figures(double rate, double p50, double p99) {}

  private Batching() {}

  static void measure(Report report) throws Exception {
    int cpus = Runtime.getRuntime().availableProcessors();
    List<Figures> wide =
        inTurns(
            ours("mlp_wide", 64, THREADS, 1, 256),
            ours("mlp_wide", 0, cpus, (THREADS + cpus - 1) / cpus, 256),
            new Side(Sides.flat(false, "mlp_wide", 256), THREADS, 1));
    Figures own = wide.get(0);
    Figures peer = wide.get(2);
    String title = TITLE + "wide MLP";
    String ceiling = "the engine on ready-made batches";
    report.add(title, ceiling, own.rate, wide.get(1).rate, "rows/s", 0.8, "higher");
    report.add(title, "ONNX Runtime Java", own.rate, peer.rate, "rows/s", null, "higher");
    report.add(title + ", p50", "ONNX Runtime Java", own.p50, peer.p50, "ms", null, "lower");
    report.add(title + ", p99", "ONNX Runtime Java", own.p99, peer.p99, "ms", null, "lower");

    // Runs that are cheaper than a wake-up, and runs so large that joining them saves nothing.
    for (int rows : new int[] {1, 256}) {
      List<Figures> small =
          inTurns(
              ours("mlp", THREADS * rows, THREADS, rows, 16), ours("mlp", 0, THREADS, rows, 16));
      String work = TITLE + (rows == 1 ? "small MLP" : "small MLP, 256 rows a call");
      report.add(
          work, "the same without", small.get(0).rate, small.get(1).rate, "rows/s", 0.95, "higher");
    }
  }

  static Side ours(String model, int maxBatch, int threads, int rows, int width) {
    SessionOptions options = new SessionOptions().maxBatch(maxBatch);
    return new Side(Sides.flat(Sides.ours(model, options), rows, width), threads, rows);
  }

  /** The median figures of each side. Sides that send equal rows must give equal results. */
  static List<Figures> inTurns(Side... sides) throws Exception {
    List<List<Figures>> rounds = new ArrayList<>();
    List<Object> expected = new ArrayList<>();
    for (Side side : sides) {
      rounds.add(new ArrayList<>());
      Side last = sides[sides.length - 1];
      expected.add((side.rows == last.rows ? last : side).call.call());
    }
    for (int round = -WARM_UP_ROUNDS; round < Main.scaled(11); round++) {
      for (int at = 0; at < sides.length; at++) {
        Figures figures = round(sides[at], expected.get(at));
        if (round >= 0) {
          rounds.get(at).add(figures);
        }
      }
    }
    return rounds.stream()
        .map(
            all ->
                new Figures(
                    median(all, Figures::rate),
                    median(all, Figures::p50),
                    median(all, Figures::p99)))
        .toList();
  }

  private static double median(List<Figures> all, ToDoubleFunction<Figures> figure) {
    return Main.median(all.stream().mapToDouble(figure));
  }

  private static Figures round(Side side, Object expected) throws Exception {
    long start = System.nanoTime();
    Callable<long[]> caller =
        () -> {
          LongStream.Builder latencies = LongStream.builder();
          Object result = expected;
          for (long sent; (sent = System.nanoTime()) - start < ROUND_NANOS; ) {
            result = side.call.call();
            latencies.add(System.nanoTime() - sent);
          }
          Work.checkEqual(result, expected, 1e-4);
          return latencies.build().toArray();
        };
    List<Future<long[]>> callers = side.pool.invokeAll(Collections.nCopies(side.threads, caller));
    double seconds = (System.nanoTime() - start) * 1e-9;
    List<long[]> each = new ArrayList<>();
    for (Future<long[]> done : callers) {
      each.add(done.get());
    }
    long[] all = each.stream().flatMapToLong(Arrays::stream).sorted().toArray();
    return new Figures(
        (double) side.rows * all.length / seconds,
        all[all.length / 2] * 1e-6,
        all[(int) (all.length * 0.99)] * 1e-6);
  }
}
