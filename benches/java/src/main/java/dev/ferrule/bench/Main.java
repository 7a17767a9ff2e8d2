package dev.ferrule.bench;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.IterationResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Runs the Java benchmarks: all, or those named, from {@link Work}, {@code BATCHING}, {@code
 * VIRTUAL}, {@code TEXT}, {@code PYTORCH} and {@code MEMORY}. {@code FERRULE_BENCH_SCALE}
 * multiplies the number of rounds.
 */
public final class Main {
  private Main() {}

  public static void main(String[] names) throws Exception {
    Predicate<String> chosen = name -> names.length == 0 || List.of(names).contains(name);
    Report report = new Report();
    for (Work work : Work.values()) {
      if (chosen.test(work.name())) {
        time(work, report);
      }
    }
    if (chosen.test("MEMORY")) {
      garbage(report);
      PeakMemory.measure(Work.MINILM, report);
      PeakMemory.measure(Work.LARGE, report);
    }
    if (chosen.test("BATCHING")) {
      Batching.measure(report);
    }
    if (chosen.test("VIRTUAL")) {
      VirtualThreads.measureOnNewerJdk();
    }
    if (chosen.test("TEXT")) {
      Embeddings.measure(report);
    }
    if (chosen.test("PYTORCH")) {
      PyTorch.measure(report);
    }
  }

  private static void time(Work work, Report report) throws Exception {
    TimeValue turn = TimeValue.milliseconds(40);
    Options options =
        new OptionsBuilder()
            .include(Turns.class.getName())
            .param("work", work.name())
            .mode(Mode.AverageTime)
            .timeUnit(TimeUnit.MICROSECONDS)
            .forks(1)
            .jvmArgs(
                "-Xms1g",
                "-Xmx1g",
                "-XX:+AlwaysPreTouch",
                "-Djava.awt.headless=true",
                "--enable-native-access=ALL-UNNAMED")
            .warmupIterations(10)
            .warmupTime(TimeValue.milliseconds(250))
            .measurementIterations(2 * scaled(51))
            .measurementTime(turn)
            .shouldFailOnError(true)
            .verbosity(VerboseMode.SILENT)
            .build();
    List<IterationResult> turns =
        List.copyOf(new Runner(options).runSingle().getAggregatedResult().getIterationResults());
    ToDoubleFunction<IterationResult> score = result -> result.getPrimaryResult().getScore();
    double[] ours = figures(turns, 0, score);
    double[] peer = figures(turns, 1, score);
    report.add(
        work.title,
        work.against(),
        paired(ours, peer),
        median(DoubleStream.of(peer)),
        "µs",
        work.target,
        "lower");
    if (!work.raw().isEmpty()) {
      double[] raw =
          figures(turns, 0, result -> result.getSecondaryResults().get("raw").getScore() / 1000);
      boolean isFresh = work.raw().contains("fresh");
      report.add(
          work.title,
          isFresh ? "raw Run" : "raw Run, preallocated",
          paired(ours, raw),
          median(DoubleStream.of(raw)),
          "µs",
          work.rawTarget(),
          "lower");
    }
  }

  private static void garbage(Report report) throws Exception {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Callable<Object> call = Work.BOUND_RELU.opener.open(true);
    // The JVM itself allocates a little while it links and compiles, so take the lowest pass.
    double perCall = Double.MAX_VALUE;
    for (int pass = 0; pass < 5; pass++) {
      long before = threads.getCurrentThreadAllocatedBytes();
      for (int i = 0; i < 100_000; i++) {
        call.call();
      }
      perCall = Math.min(perCall, (threads.getCurrentThreadAllocatedBytes() - before) / 1e5);
    }
    report.add("Java bound call, garbage", "", perCall, null, "bytes a call", 0.0, "lower");
  }

  private static double[] figures(
      List<IterationResult> turns, int side, ToDoubleFunction<IterationResult> figure) {
    return IntStream.range(0, turns.size() / 2)
        .mapToDouble(i -> figure.applyAsDouble(turns.get(2 * i + side)))
        .toArray();
  }

  /**
   * Estimates Ferrule's time as the peer's median times the median ratio of adjacent turns, which
   * cancels changes in the machine's speed.
   */
  static double paired(double[] ours, double[] peer) {
    return median(DoubleStream.of(peer))
        * median(IntStream.range(0, ours.length).mapToDouble(i -> ours[i] / peer[i]));
  }

  static double median(DoubleStream values) {
    double[] sorted = values.sorted().toArray();
    return sorted[sorted.length / 2];
  }

  static int scaled(int rounds) {
    double scale =
        Double.parseDouble(Objects.requireNonNullElse(System.getenv("FERRULE_BENCH_SCALE"), "1"));
    return (int) Math.max(3, rounds * scale);
  }

  /** Runs a program and returns what it prints. Throws if it fails. */
  static String output(List<String> command) throws Exception {
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String printed = new String(process.getInputStream().readAllBytes()).strip();
    if (process.waitFor() != 0) {
      throw new IllegalStateException(command + " failed: " + printed);
    }
    return printed;
  }
}
