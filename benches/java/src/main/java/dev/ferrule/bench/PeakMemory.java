package dev.ferrule.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;

/** The peak resident memory of a JVM that loads one side only and does its work ten times. */
final class PeakMemory {
  private PeakMemory() {}

  public static void main(String[] arguments) throws Exception {
    Callable<Object> call = Work.valueOf(arguments[0]).opener.open(arguments[1].equals("ours"));
    for (int i = 0; i < 10; i++) {
      call.call();
    }
    String status = Files.readString(Path.of("/proc/self/status"));
    System.out.println(status.replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
  }

  static void measure(Work work, Report report) throws Exception {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    // A heap with room for one result keeps the collector's timing out of the figure.
    String heap = work == Work.LARGE ? "-Xmx128m" : "-Xmx32m";
    double[][] peaks = new double[2][3];
    for (int turn = 0; turn < 6; turn++) {
      List<String> command =
          List.of(
              java,
              heap,
              "-XX:+UseSerialGC",
              "-cp",
              System.getProperty("java.class.path"),
              PeakMemory.class.getName(),
              work.name(),
              turn % 2 == 0 ? "ours" : "peer");
      peaks[turn % 2][turn / 2] = Double.parseDouble(Main.output(command)) / 1024;
    }
    double ours = Main.median(Arrays.stream(peaks[0]));
    report.add(
        work.title + ", peak memory",
        work.against(),
        ours,
        Main.median(Arrays.stream(peaks[1])),
        "MiB",
        1.0,
        "lower");
  }
}
