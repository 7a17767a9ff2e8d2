package dev.ferrule.bench;

import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.io.BufferedReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;

/** ResNet-18 on one image through the Python engine, against PyTorch called in its own process. */
final class PyTorch {
  private static final Path PYTHON = Path.of("build/venv-torch/bin/python");
  private static final int CALLS = 4;

  /**
   * OpenMP's threads spin for up to 200 ms after a run, and would take a core from the other side.
   */
  private static final long PAUSE_MILLIS = 250;

  private PyTorch() {}

  static void measure(Report report) throws Exception {
    Path file = Files.createTempFile("resnet18", ".pt");
    try {
      for (int threads = 1; threads <= 2; threads++) {
        measure(report, file, threads);
      }
    } finally {
      Files.delete(file);
    }
  }

  private static void measure(Report report, Path file, int threads) throws Exception {
    Process peer =
        new ProcessBuilder(
                PYTHON.toString(),
                "benches/python/_torch_peer.py",
                "resnet18",
                file.toString(),
                "" + threads)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    BufferedReader answers = peer.inputReader();
    // The peer has written the file when it gives its first answer.
    String[] words = answers.readLine().split(" ");
    float[] expected = new float[words.length];
    for (int i = 0; i < words.length; i++) {
      expected[i] = Float.parseFloat(words[i]);
    }
    float[] pixels = new float[3 * 224 * 224];
    Arrays.fill(pixels, 1);
    SessionOptions options =
        new SessionOptions().trustPackage(true).python(PYTHON).threads(threads);
    try (PrintStream requests = new PrintStream(peer.getOutputStream(), true);
        Session session = Session.open(file, options)) {
      Callable<float[]> run =
          () -> {
            try (Blob input = Blob.of(pixels, 1, 3, 224, 224);
                Outputs outputs = session.run(Map.of("input", input))) {
              return outputs.get("output").toFloatArray();
            }
          };
      Work.checkEqual(run.call(), expected, 1e-4);
      double[][] millis = new double[2][Main.scaled(31)];
      for (int round = 0; round < millis[0].length; round++) {
        // Each side's turn starts with a call that is not timed, which wakes its threads.
        Thread.sleep(PAUSE_MILLIS);
        run.call();
        long start = System.nanoTime();
        for (int call = 0; call < CALLS; call++) {
          run.call();
        }
        millis[0][round] = (System.nanoTime() - start) * 1e-6 / CALLS;
        Thread.sleep(PAUSE_MILLIS);
        for (int calls : new int[] {1, CALLS}) {
          requests.println(calls);
          millis[1][round] = Double.parseDouble(answers.readLine()) * 1e3;
        }
      }
      report.add(
          "Java, ResNet-18 through the Python engine, " + (threads == 1 ? "1 thread" : "2 threads"),
          "PyTorch in its own process",
          Main.paired(millis[0], millis[1]),
          Main.median(Arrays.stream(millis[1])),
          "ms",
          1.05,
          "lower");
    }
    peer.waitFor();
  }
}
