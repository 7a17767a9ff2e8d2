package dev.ferrule.bench;

import dev.ferrule.bench.Batching.Figures;
import dev.ferrule.bench.Batching.Side;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.DoubleStream;

/** 64 virtual threads against 64 platform threads, which block in {@code run}. It needs Java 21. */
public final class VirtualThreads {
  private static final int CALLERS = 64;
  private static final String TITLE = "Java, 64 virtual threads, ";

  private record Load(String title, String model, int maxBatch, int rows, int width) {
    Side onPlatformThreads() {
      return Batching.ours(model, maxBatch, CALLERS, rows, width);
    }

    Side on(ExecutorService pool) {
      return new Side(onPlatformThreads().call(), CALLERS, rows, pool);
    }
  }

  private static final List<Load> LOADS =
      List.of(
          new Load("max_batch, wide MLP", "mlp_wide", 64, 1, 256),
          new Load("wide MLP", "mlp_wide", 0, 1, 256),
          new Load("wide MLP, 32 rows a call", "mlp_wide", 0, 32, 256),
          new Load("small MLP", "mlp", 0, 1, 16));

  private VirtualThreads() {}

  static void measureOnNewerJdk() throws Exception {
    String home = System.getenv().getOrDefault("FERRULE_NEWER_JDK", "");
    if (Runtime.version().feature() >= 21) {
      main(new String[0]);
    } else if (home.isEmpty()) {
      System.out.println("Skipped the virtual threads: set NEWER_JDK to a JDK of 21 or later");
    } else {
      System.out.println(
          Main.output(
              List.of(
                  home + "/bin/java",
                  "--enable-native-access=ALL-UNNAMED",
                  "-cp",
                  System.getProperty("java.class.path"),
                  VirtualThreads.class.getName())));
    }
  }

  public static void main(String[] none) throws Exception {
    Report report = new Report();
    ExecutorService virtual =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    for (Load load : LOADS) {
      Side side = load.on(virtual);
      List<Figures> both = Batching.inTurns(side, load.onPlatformThreads());
      double ours = both.get(0).rate();
      double peer = both.get(1).rate();
      report.add(TITLE + load.title, "64 platform threads", ours, peer, "rows/s", 0.9, "higher");
      String work = TITLE + load.title + ", an unrelated one's wait to start, p99";
      report.add(work, "", unrelatedWait(side), null, "ms", null, "lower");
    }
  }

  /** The 99th percentile, in milliseconds, of the time until a new thread runs under this load. */
  private static double unrelatedWait(Side side) throws Exception {
    FutureTask<List<Figures>> load = new FutureTask<>(() -> Batching.inTurns(side));
    new Thread(load).start();
    DoubleStream.Builder waits = DoubleStream.builder();
    while (!load.isDone()) {
      long start = System.nanoTime();
      Future<Long> started = side.pool().submit(System::nanoTime);
      waits.add((started.get() - start) * 1e-6);
      Thread.sleep(5);
    }
    load.get();
    double[] sorted = waits.build().sorted().toArray();
    return sorted[(int) (sorted.length * 0.99)];
  }
}
