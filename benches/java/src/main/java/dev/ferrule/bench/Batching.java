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
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** 32 threads send single rows to the wide MLP, and every result is checked. */
final class Batching {
  private static final int THREADS = 32;
  private static final String TITLE = "Java batching, 32 threads, wide MLP";

  private Batching() {}

  static void measure(Report report) throws Exception {
    List<Callable<Object>> sides =
        List.of(
            Sides.flat(Sides.ours("mlp_wide", new SessionOptions().maxBatch(64)), 256),
            Sides.flat(false, "mlp_wide", 256));
    Object expected = sides.get(1).call();
    List<List<double[]>> rounds = List.of(new ArrayList<>(), new ArrayList<>());
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    try {
      for (int turn = 0; turn < 2 * Main.scaled(7) + 2; turn++) {
        double[] figures = round(pool, sides.get(turn % 2), expected);
        if (turn >= 2) {
          rounds.get(turn % 2).add(figures);
        }
      }
    } finally {
      pool.shutdown();
    }
    double[][] medians =
        rounds.stream()
            .map(
                side ->
                    IntStream.range(0, 3)
                        .mapToDouble(
                            at -> Main.median(side.stream().mapToDouble(figures -> figures[at])))
                        .toArray())
            .toArray(double[][]::new);
    String peer = "ONNX Runtime Java";
    report.add(TITLE, peer, medians[0][0], medians[1][0], "rows/s", 4.0, "higher");
    report.add(TITLE + ", p50", peer, medians[0][1], medians[1][1], "ms", null, "lower");
    report.add(TITLE + ", p99", peer, medians[0][2], medians[1][2], "ms", null, "lower");
  }

  /** The rows a second, and the median and 99th percentile of latency in milliseconds. */
  private static double[] round(ExecutorService pool, Callable<Object> call, Object expected)
      throws Exception {
    long start = System.nanoTime();
    Callable<long[]> caller =
        () -> {
          LongStream.Builder latencies = LongStream.builder();
          for (long sent; (sent = System.nanoTime()) - start < 1_000_000_000; ) {
            Object result = call.call();
            latencies.add(System.nanoTime() - sent);
            Work.checkEqual(result, expected, 1e-4);
          }
          return latencies.build().toArray();
        };
    List<Future<long[]>> callers = pool.invokeAll(Collections.nCopies(THREADS, caller));
    double seconds = (System.nanoTime() - start) * 1e-9;
    List<long[]> each = new ArrayList<>();
    for (Future<long[]> done : callers) {
      each.add(done.get());
    }
    long[] all = each.stream().flatMapToLong(Arrays::stream).sorted().toArray();
    return new double[] {
      all.length / seconds, all[all.length / 2] * 1e-6, all[(int) (all.length * 0.99)] * 1e-6
    };
  }
}
