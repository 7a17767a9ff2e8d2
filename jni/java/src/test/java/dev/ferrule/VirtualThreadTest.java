package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The tests' JVM has two carriers, so two pinned threads would stop all others. */
@EnabledForJreRange(min = JRE.JAVA_21)
class VirtualThreadTest extends FerruleTest {
  private static final int CALLERS = 64;

  private record Caller<T>(Thread thread, Future<T> result) {}

  private static <T> Caller<T> virtual(Callable<T> work) {
    try {
      FutureTask<T> task = new FutureTask<>(work);
      Object thread =
          Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
      return new Caller<>((Thread) thread, task);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  private static void onVirtualThread(Runnable work) throws Exception {
    virtual(Executors.callable(work)).result.get();
  }

  /** A call of each kind that runs the endless model for as many trips as the blob says. */
  private Runnable call(String kind, Session session, Blob trips) {
    Map<String, Blob> inputs = Map.of("trips", trips);
    return switch (kind) {
      case "run" -> () -> session.run(inputs).close();
      case "bound" -> closing(session.bind(inputs, Map.of("y", closing(Blob.of(0f)))));
      default -> {
        Stream stream = closing(session.stream(Map.of()));
        yield () -> stream.step(inputs).close();
      }
    };
  }

  @ParameterizedTest
  @CsvSource({"run, false", "run, true", "bound, false", "bound, true", "step, false"})
  void anEndlessRunParksItsThreadAndAnInterruptCancelsIt(String kind, boolean isolated)
      throws Exception {
    Session session = open("endless", oneThread().isolated(isolated));
    List<Caller<Boolean>> callers = new ArrayList<>();
    AtomicInteger warmedUp = new AtomicInteger();
    AtomicBoolean mayStart = new AtomicBoolean();
    for (int i = 0; i < 3; i++) {
      Blob trips = closing(Blob.of(0L));
      Runnable call = call(kind, session, trips);
      callers.add(
          virtual(
              () -> {
                // Quick runs of a loop say nothing about the next one.
                IntStream.range(0, 50).forEach(run -> call.run());
                trips.setLong(FOR_EVER);
                warmedUp.incrementAndGet();
                eventually("all have warmed up", mayStart::get);
                fails(CancelledException.class, call::run, "interrupted");
                return Thread.interrupted();
              }));
    }
    eventually("all warm up", () -> warmedUp.get() == 3);
    mayStart.set(true);
    eventually("all runs start", () -> session.stats().get("runs") == 3 * 51);
    assertEquals("unrelated", virtual(() -> "unrelated").result.get());
    callers.forEach(caller -> caller.thread.interrupt());
    for (Caller<Boolean> caller : callers) {
      assertTrue(caller.result.get(), "the interrupt stays set");
    }
    assertEquals(3, session.stats().get("errors.cancelled"));
    onVirtualThread(() -> assertEquals(Math.cos(1), floats(session.run(trips(1)))[0], 1e-6));
  }

  @Test
  void anInterruptedThreadStartsNoRunButCanStillClose() throws Exception {
    Session session = open("scale_2");
    onVirtualThread(
        () -> {
          Thread.currentThread().interrupt();
          fails(CancelledException.class, () -> session.run(x(1, 2, 3, 4)), "interrupted");
          assertEquals(0, session.stats().get("runs"));
          session.close();
          assertTrue(Thread.interrupted());
          fails(ClosedException.class, session::generation);
        });
  }

  @Test
  void deadlinesOptionsAndErrorsAreAsOnPlatformThreads() throws Exception {
    Session session = open("endless");
    RunOptions terminated = closing(new RunOptions()).terminate();
    onVirtualThread(
        () -> {
          fails(DeadlineException.class, () -> session.run(trips(FOR_EVER), Duration.ofMillis(20)));
          fails(CancelledException.class, () -> session.run(trips(1), terminated), "terminated");
          fails(SpecException.class, () -> session.run(Map.of("trips", row(1))), "trips");
          fails(NotFoundException.class, () -> Session.open(Path.of("absent.onnx")), "absent");
          fails(ModelException.class, () -> session.reload(new byte[] {1}));
          session.reload(model("endless"));
          session.drain();
          assertEquals(2, closing(session.run(trips(1))).generation());
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 64})
  void eachCallerGetsItsOwnRowsAndNoneIsRefused(int maxBatch) throws Exception {
    int maxQueue = maxBatch == 0 ? 1 : CALLERS;
    Session session = open("scale_2", oneThread().maxBatch(maxBatch).maxQueue(maxQueue));
    inVirtualThreads(
        caller -> {
          for (int i = 0; i < 40; i++) {
            // Sizes on both sides of what is passed by value.
            float[] values = ramp(i % 2 == 0 ? 4 : 4000);
            values[0] = caller;
            try (Blob x = Blob.of(values, values.length / 4, 4)) {
              float[] y = floats(session.run(Map.of("x", x)));
              assertEquals(values.length, y.length);
              IntStream.range(0, y.length).forEach(at -> assertEquals(2 * values[at], y[at]));
            }
          }
        });
    assertEquals(40 * CALLERS, session.stats().get("runs"));
  }

  @Test
  void moreCallersThanCarriersShareABatch() throws Exception {
    Session session = open("mlp_wide", oneThread().maxBatch(64).concurrency(1));
    Map<String, Blob> x = x(ramp(256));
    float[] alone = floats(open("mlp_wide").run(x));
    inVirtualThreads(
        caller ->
            IntStream.range(0, 20)
                .forEach(i -> assertArrayEquals(alone, floats(session.run(x)), 0.1f)));
    assertTrue(session.stats().get("batch_size.max") > 2, session.stats()::toString);
  }

  @Test
  void rowsRunWhetherQueuedOrTiny() throws Exception {
    Session session = closing(Session.open(MODELS.resolve("churn.ubj")));
    inVirtualThreads(
        caller -> {
          for (int i = 0; i < 20; i++) {
            Map<String, ?> row = Map.of("age", 25, "plan", caller % 2 == 0 ? "free" : "pro");
            try (Outputs outputs = session.runRow(row)) {
              assertEquals(caller % 2, outputs.get("label").getLong(0));
            }
          }
        });
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void callersWhoLoopOnTinyRunsLetOtherThreadsRun(boolean isBound) throws Exception {
    Session session = open("scale_2");
    AtomicBoolean isOver = new AtomicBoolean();
    List<Caller<Object>> callers = new ArrayList<>();
    for (int i = 0; i < CALLERS; i++) {
      Map<String, Blob> x = x(1, 2, 3, 4);
      Runnable call =
          isBound
              ? closing(session.bind(x, Map.of("y", row(0, 0, 0, 0))))
              : () -> session.run(x).close();
      callers.add(
          virtual(
              () -> {
                while (!isOver.get()) {
                  call.run();
                }
                return null;
              }));
    }
    eventually("the runs count as tiny", () -> session.stats().get("runs") > 2_000);
    onVirtualThread(() -> isOver.set(true));
    for (Caller<Object> caller : callers) {
      caller.result.get();
    }
  }

  @Test
  void theManualsExampleRuns(@TempDir Path folder) throws Exception {
    String classPath = System.getProperty("java.class.path");
    DocsTest.runExamples(DocsTest.servicesSection("Virtual threads"), "", classPath, folder);
  }

  private static void inVirtualThreads(IntConsumer work) throws Exception {
    for (Caller<Object> caller :
        IntStream.range(0, CALLERS)
            .mapToObj(i -> virtual(Executors.callable(() -> work.accept(i))))
            .toList()) {
      caller.result.get();
    }
  }
}
