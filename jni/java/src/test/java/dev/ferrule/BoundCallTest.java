package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;

/** Bound calls and streams. */
class BoundCallTest extends FerruleTest {
  private static final Map<String, String> STATE = Map.of("next_state", "state");

  @Test
  void aCallRerunsOnWhatItsTensorsHoldAndFollowsAReload() {
    Session session = open("scale_2");
    Blob x = row(1, 2, 3, 4);
    Blob y = row(0, 0, 0, 0);
    BoundCall call = closing(session.bind(Map.of("x", x), Map.of("y", y)));
    call.run();
    assertArrayEquals(new float[] {2, 4, 6, 8}, y.toFloatArray());
    x.write(new float[] {5, 6, 7, 8});
    x.close();
    session.reload(model("scale_3"));
    call.run();
    assertArrayEquals(new float[] {15, 18, 21, 24}, y.toFloatArray());
    assertEquals(2, call.generation());
  }

  @Test
  void writingRunningAndReadingMakeNoGarbage() {
    Blob x = row(1, 2, 3, 4);
    Blob y = row(0, 0, 0, 0);
    BoundCall call = closing(open("scale_2").bind(Map.of("x", x), Map.of("y", y)));
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    float[] values = new float[4];
    long before = 0;
    for (int i = 0; i < 21_000; i++) {
      // During the first calls the JVM links them, and makes classes for a method handle.
      if (i == 1_000) {
        before = threads.getCurrentThreadAllocatedBytes();
      }
      x.write(values);
      call.run();
      y.read(values);
    }
    // One object for each call would take 16 bytes or more.
    assertTrue(threads.getCurrentThreadAllocatedBytes() - before < 20_000);
  }

  @Test
  void bindingRefusesOverlapAndConversion() {
    Session session = open("scale_2");
    Map<String, Blob> x = x(1, 2, 3, 4);
    fails(ArgumentException.class, () -> session.bind(x, Map.of("y", x.get("x"))), "overlap");
    fails(
        SpecException.class,
        () -> session.bind(x, Map.of("y", closing(Blob.of(new double[1][4])))),
        "float64");
  }

  @Test
  void aSecondThreadOnOneCallIsBusy() {
    RunOptions options = closing(new RunOptions());
    BoundCall call =
        closing(
            open("endless")
                .bind(trips(FOR_EVER), Map.of("y", closing(Blob.of(0f))), options, null));
    List<CompletableFuture<Void>> both =
        List.of(call, call).stream()
            .map(
                run ->
                    CompletableFuture.runAsync(run, task -> inBackground(Executors.callable(task))))
            .toList();
    fails(BusyException.class, CompletableFuture.anyOf(both.get(0), both.get(1)));
    options.terminate();
    eventually(
        "both end", () -> both.stream().allMatch(CompletableFuture::isCompletedExceptionally));
  }

  @Test
  void aCallKeepsItsTimeout() {
    Map<String, Blob> y = Map.of("y", closing(Blob.of(0f)));
    BoundCall call = closing(open("endless").bind(trips(FOR_EVER), y, null, Duration.ofMillis(20)));
    fails(DeadlineException.class, call::run);
  }

  @Test
  void streamsCarryTheirOwnStateAndAFailedStepLeavesIt() {
    Session session = open("accumulator");
    Stream zeros = closing(session.stream(STATE));
    Stream tens = closing(session.stream(STATE, Map.of("state", row(10, 10, 10, 10))));
    zeros.step(x(1, 2, 3, 4)).close();
    assertEquals(11, floats(tens.step(x(1, 2, 3, 4), List.of("y")))[0]);
    fails(SpecException.class, () -> zeros.step(x(1)));
    Outputs outputs = closing(zeros.step(x(1, 2, 3, 4)));
    assertArrayEquals(new float[] {2, 4, 6, 8}, outputs.get("y").toFloatArray());
    assertTrue(outputs.get("next_state").isReadOnly());
    tens.reset();
    assertEquals(10, closing(tens.state("state")).getLong(0, 0));
  }

  @Test
  void aStreamKeepsConstantsAndMovesToANewModelAtReset() {
    Session session = open("accumulator");
    Stream stream = closing(session.stream(STATE, x(1, 1, 1, 1)));
    session.reload(model("accumulator"));
    assertEquals(1, closing(stream.step(Map.of())).generation());
    assertEquals(2, floats(stream.step(Map.of()))[0]);
    stream.reset();
    assertEquals(2, closing(stream.step(Map.of())).generation());
  }

  @Test
  void aCacheGrows() {
    Stream stream = closing(open("kv_cache").stream(Map.of("present", "past")));
    for (int step = 1; step <= 3; step++) {
      assertEquals(
          3 * step, floats(stream.step(Map.of("x", closing(Blob.of(ramp(4), 1, 1, 4)))))[3]);
    }
    assertArrayEquals(new long[] {1, 3, 4}, closing(stream.state("past")).shape());
  }

  @Test
  void aBoundStreamStepsAsAPlainLoopDoes() {
    Session session = open("rnn");
    Blob x = row(ramp(8));
    Blob y = row(0, 0, 0, 0);
    BoundCall step = closing(closing(session.stream(STATE)).bind(Map.of("x", x), Map.of("y", y)));
    Blob state = row(new float[16]);
    for (int i = 0; i < 20; i++) {
      x.setDouble(Math.sin(i), 0, 0);
      step.run();
      Outputs plain = closing(session.run(Map.of("x", x, "state", state)));
      assertArrayEquals(plain.get("y").toFloatArray(), y.toFloatArray());
      state = plain.get("next_state");
    }
  }
}
