package dev.ferrule.bench;

import ai.onnxruntime.OrtEnvironment;
import dev.ferrule.Ferrule;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Objects;

/**
 * Appends rows to {@code java.jsonl}. Their text is fixed in this package and needs no escaping.
 */
final class Report {
  private final Path file;
  private final String versions =
      "the peer has runtime %s, Ferrule %s"
          .formatted(OrtEnvironment.getEnvironment().getVersion(), Ferrule.runtimeVersion());

  Report() throws IOException {
    Path folder =
        Path.of(Objects.requireNonNullElse(System.getenv("FERRULE_BENCH_OUT"), "build/bench"));
    file = Files.createDirectories(folder).resolve("java.jsonl");
  }

  /** The target applies to the ratio or, if {@code peer} is null, to Ferrule's own figure. */
  void add(
      String work,
      String against,
      double ours,
      Double peer,
      String unit,
      Double target,
      String better)
      throws IOException {
    Double ratio = peer == null ? null : ours / peer;
    String note = against.startsWith("ONNX Runtime") ? versions : "";
    String line =
        """
        {"work": "%s", "against": "%s", "ours": %s, "peer": %s, "unit": "%s", "ratio": %s, \
        "target": %s, "better": "%s", "note": "%s"}
        """
            .formatted(work, against, ours, peer, unit, ratio, target, better, note);
    Files.writeString(file, line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    String versus = peer == null ? "" : ", %.3f of %s (%.4g)".formatted(ratio, against, peer);
    System.out.printf("%s: %.4g %s%s; target %s%n", work, ours, unit, versus, target);
  }
}
