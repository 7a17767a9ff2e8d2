package dev.ferrule;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** What {@link Ferrule#tune} found. */
public final class Tuning {
  /** One choice of provider and threads that was tried. */
  public static final class Candidate {
    private final List<String> row;

    private Candidate(List<String> row) {
      this.row = row;
    }

    /** {@return the provider} */
    public String provider() {
      return row.get(0);
    }

    /** {@return the number of threads} */
    public int threads() {
      return Integer.parseInt(row.get(1));
    }

    /** {@return the median time of a run, if it was timed} */
    public Optional<Duration> median() {
      return cell(2)
          .map(seconds -> Duration.ofNanos(Math.round(Double.parseDouble(seconds) * 1e9)));
    }

    /** {@return why it was dropped, if it was} */
    public Optional<String> dropped() {
      return cell(3);
    }

    @Override
    public String toString() {
      return provider() + " x " + threads() + ": " + dropped().orElseGet(() -> row.get(2) + " s");
    }

    private Optional<String> cell(int column) {
      return Optional.of(row.get(column)).filter(text -> !text.isEmpty());
    }
  }

  private final SessionOptions best;
  private final List<Candidate> candidates;

  /** {@code cells} is the core's report, with four cells for each candidate. */
  Tuning(SessionOptions best, List<String> cells) {
    this.best = best;
    candidates =
        IntStream.range(0, cells.size() / 4)
            .mapToObj(row -> new Candidate(cells.subList(4 * row, 4 * row + 4)))
            .toList();
  }

  /** {@return the options that were given, plus the fastest provider and thread count} */
  public SessionOptions best() {
    return new SessionOptions(best);
  }

  /** {@return every candidate that was tried} */
  public List<Candidate> candidates() {
    return candidates;
  }

  @Override
  public String toString() {
    return "Tuning" + candidates;
  }
}
