package dev.ferrule.bench;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/**
 * One JMH fork whose iterations take turns, Ferrule's first and then the peer's, so that a change
 * in the machine's speed affects both equally.
 */
@State(Scope.Thread)
public class Turns {
  @Param public Work work;

  private List<Callable<Object>> sides;
  private Callable<Object> current;
  private int turn;

  /** Gives raw {@code OrtApi::Run}, in a process of its own, a turn before each of Ferrule's. */
  @State(Scope.Thread)
  @AuxCounters(AuxCounters.Type.EVENTS)
  public static class Raw {
    private double nanoseconds;
    private int turn;

    @Setup(Level.Iteration)
    public void measure(Turns turns) throws Exception {
      List<String> raw = turns.work.raw();
      if (turn++ % 2 == 0 && !raw.isEmpty()) {
        String program =
            Objects.requireNonNullElse(System.getenv("FERRULE_RAW_RUN"), "target/release/raw-run");
        nanoseconds =
            Double.parseDouble(
                Main.output(
                    List.of(
                        program,
                        Sides.path(raw.get(0)).toString(),
                        raw.get(1),
                        raw.get(2),
                        raw.get(3),
                        "0.04")));
      }
    }

    public double raw() {
      return nanoseconds;
    }
  }

  @Setup(Level.Trial)
  public void open() throws Exception {
    sides = List.of(work.opener.open(true), work.opener.open(false));
    Work.checkEqual(sides.get(0).call(), sides.get(1).call(), work.tolerance());
  }

  @Setup(Level.Iteration)
  public void changeSides() {
    current = sides.get(turn++ % 2);
  }

  @Benchmark
  public Object call(Raw raw) throws Exception {
    return current.call();
  }
}
