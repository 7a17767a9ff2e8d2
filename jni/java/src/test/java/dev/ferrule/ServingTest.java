package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Deadlines, futures, batching and reload. */
class ServingTest extends FerruleTest {
  private static final Duration SHORT = Duration.ofMillis(30);

  private Session oneRunAtATime() {
    return open("endless", oneThread().concurrency(1).maxQueue(1));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDeadlineStopsARunAndMarksNeitherSessionNorOptions(boolean isolated) {
    Session session = open("endless", oneThread().isolated(isolated));
    RunOptions options = closing(new RunOptions());
    fails(DeadlineException.class, () -> session.run(trips(FOR_EVER), null, options, SHORT));
    assertFalse(options.isTerminated());
    assertEquals(Math.cos(1), floats(session.run(trips(1), options))[0], 1e-6);
    assertEquals(1, session.stats().get("errors.deadline"));
  }

  @Test
  void aBudgetThatIsSpentIsADeadlineAndAHugeOneIsNone() {
    Session session = open("endless");
    fails(DeadlineException.class, () -> session.run(trips(FOR_EVER), Duration.ZERO));
    fails(DeadlineException.class, () -> session.run(trips(FOR_EVER), Duration.ofMillis(-1)));
    assertEquals(1, floats(session.run(trips(0), Duration.ofSeconds(Long.MAX_VALUE)))[0]);
  }

  @Test
  void terminateActsFromAnotherThreadUntilItIsLifted() {
    Session session = open("endless");
    RunOptions options = closing(new RunOptions());
    Map<String, Blob> trips = trips(FOR_EVER);
    Future<Outputs> running = whileRunning(trips.get("trips"), () -> session.run(trips, options));
    options.terminate();
    fails(CancelledException.class, running);
    fails(CancelledException.class, () -> session.run(trips(1), options));
    assertEquals(1, floats(session.run(trips(0), options.terminate(false)))[0]);
  }

  @Test
  void inputsMayBeClosedAtOnceAndDrainLeavesEveryFutureDone() {
    Session session = open("two_outputs");
    List<CompletableFuture<Outputs>> futures = new ArrayList<>();
    for (int i = 0; i < 300; i++) {
      try (Blob x = Blob.of(new float[] {i, 0, 0, 0}, 1, 4)) {
        futures.add(session.submit(Map.of("x", x), List.of("negative")));
      }
    }
    session.drain();
    for (int i = 0; i < 300; i++) {
      assertEquals(-i, floats(futures.get(i).getNow(null))[0], 0);
    }
  }

  @Test
  void badInputsFailAtSubmitAndEngineErrorsInTheFuture() {
    Session session = open("gather");
    fails(SpecException.class, () -> session.submit(Map.of("index", row(1))));
    fails(
        EngineException.class, session.submit(Map.of("index", closing(Blob.of(new long[] {99})))));
  }

  @Test
  void cancellingAFutureOrTimingItOutStopsTheRun() {
    Session session = oneRunAtATime();
    assertTrue(occupy(session).cancel(false));
    fails(TimeoutException.class, occupy(session).orTimeout(10, TimeUnit.MILLISECONDS));
    session.drain();
    assertEquals(2, session.stats().get("errors.cancelled"));
  }

  @Test
  void aFullQueueRefusesAtOnceAndCloseFailsWhatIsQueued() {
    Session session = oneRunAtATime();
    occupy(session);
    CompletableFuture<Outputs> queued = session.submit(trips(1));
    fails(OverloadedException.class, () -> session.submit(trips(1)));
    assertEquals(1, session.stats().get("queue_depth"));
    fails(DeadlineException.class, () -> session.drain(SHORT));
    Thread.currentThread().interrupt();
    fails(CancelledException.class, () -> session.drain());
    assertTrue(Thread.interrupted());
    session.close();
    fails(ClosedException.class, queued);
  }

  @Test
  void aTimeoutCoversTimeInTheQueue() {
    Session session = oneRunAtATime();
    occupy(session);
    fails(DeadlineException.class, session.submit(trips(1), SHORT));
  }

  @Test
  void aContinuationMayWaitForAnotherFutureOfItsSession() throws Exception {
    Session session = oneRunAtATime();
    CompletableFuture<Outputs> blocker = occupy(session);
    CompletableFuture<Float> chained =
        session
            .submit(trips(0))
            .thenApply(first -> floats(first)[0] + floats(session.submit(trips(0)).join())[0]);
    blocker.cancel(true);
    assertEquals(2, chained.get());
  }

  @Test
  void continuationsThatAllBlockUseABoundedNumberOfThreadsAndStillFinish() throws Exception {
    Session session = open("endless", oneThread().concurrency(1));
    Map<String, Blob> noTrips = trips(0);
    CompletableFuture<Outputs> firstBlocker = occupy(session);
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    List<CompletableFuture<Float>> futures = new ArrayList<>();
    for (int i = 0; i < 400; i++) {
      futures.add(
          session
              .submit(noTrips)
              .thenApply(
                  first -> {
                    threads.add(Thread.currentThread());
                    return floats(first)[0] + floats(session.submit(noTrips).join())[0];
                  }));
    }
    // The runs that the continuations submit queue behind this one.
    CompletableFuture<Outputs> secondBlocker = session.submit(trips(FOR_EVER));
    firstBlocker.cancel(true);
    eventually("the pool is full", () -> threads.size() > 256);
    secondBlocker.cancel(true);
    for (CompletableFuture<Float> future : futures) {
      assertEquals(2, future.get());
    }
    assertEquals(257, threads.size(), "the pool's threads and the fallback thread");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void batchedCallersGetTheirOwnRowsAndTheirOwnErrors(boolean isolated) throws Exception {
    Session session = open("gather", oneThread().maxBatch(16).concurrency(1).isolated(isolated));
    List<Blob> indices =
        IntStream.range(0, 11).mapToObj(i -> closing(Blob.of(new long[] {i}))).toList();
    inParallel(
        4,
        thread -> {
          List<CompletableFuture<Outputs>> futures =
              IntStream.range(0, 110)
                  .mapToObj(i -> session.submit(Map.of("index", indices.get(i % 11))))
                  .toList();
          assertEquals(4 * thread, floats(session.run(Map.of("index", indices.get(thread))))[0]);
          for (int i = 0; i < futures.size(); i++) {
            if (i % 11 == 10) {
              fails(EngineException.class, futures.get(i));
            } else {
              float first = 4 * (i % 11);
              assertArrayEquals(
                  new float[] {first, first + 1, first + 2, first + 3},
                  floats(futures.get(i).join()));
            }
          }
        });
    assertTrue(session.stats().get("batch_size.max") > 1);
  }

  @Test
  void aModelThatMixesRowsIsBatchedOnlyOnTheCallersWord() {
    fails(
        FerruleException.class,
        () -> open("dynamic_quantized", oneThread().maxBatch(4)),
        "DynamicQuantizeLinear");
    Session session =
        open("dynamic_quantized", oneThread().maxBatch(4).assumeIndependentRows(true));
    assertEquals(16, floats(session.run(x(ramp(16)))).length);
  }

  @Test
  void aReloadThatIsRefusedLeavesTheOldModelServing() {
    Session session = open("zipmap");
    fails(ModelException.class, () -> session.reload(new byte[] {1, 2, 3}));
    fails(FerruleException.class, () -> session.reload(model("zipmap_other")), "labels");
    fails(FerruleException.class, () -> session.reload(model("zipmap"), null, x(1)));
    assertEquals(1, closing(session.run(x(5, 3, 1, 0))).generation());
  }

  @Test
  void reloadTakesOptionsAndAWarmUp() {
    Session session = open("scale_2");
    session.reload(
        bytes(model("scale_3")),
        new SessionOptions().initializer("factor", closing(Blob.of(7f))),
        x(1, 1, 1, 1));
    Outputs outputs = closing(session.run(x(1, 2, 3, 4)));
    assertEquals(7, outputs.get(0).getLong(0, 0));
    assertEquals(
        List.of(2L, 2L, 2L),
        List.of(
            session.generation(),
            outputs.generation(),
            closing(outputs.get(0).retain()).generation()));
  }

  @Test
  void reloadsUnderLoadLoseNoCallAndMixNoResult() throws Exception {
    Session session = open("scale_2");
    Map<String, Blob> ones = x(1, 1, 1, 1);
    inParallel(
        4,
        thread -> {
          while (session.generation() < 20) {
            if (thread == 0) {
              session.reload(model(session.generation() % 2 == 1 ? "scale_3" : "scale_2"));
            }
            Outputs outputs = thread == 1 ? session.submit(ones).join() : session.run(ones);
            float factor = outputs.generation() % 2 == 1 ? 2 : 3;
            assertArrayEquals(new float[] {factor, factor, factor, factor}, floats(outputs));
          }
        });
  }

  @Test
  @DisabledOnOs(architectures = "aarch64", disabledReason = "no division faults there")
  void aCrashOfTheEngineCostsAnIsolatedSessionOneCall() {
    Session session = open("div", oneThread().isolated(true));
    Blob minusOne = closing(Blob.of(new int[] {-1}));
    Map<String, Blob> fatal =
        Map.of("a", closing(Blob.of(new int[] {Integer.MIN_VALUE})), "b", minusOne);
    fails(
        WorkerException.class,
        () -> session.run(fatal),
        OS.WINDOWS.isCurrentOs() ? "exception" : "SIGFPE");
    assertEquals(1, floats(session.run(Map.of("a", minusOne, "b", minusOne)))[0]);
  }

  @Test
  void aWorkerOutlivesTheThreadThatOpenedItAndCarriesLargeTensors() throws Exception {
    Session session = inBackground(() -> open("relu_any", oneThread().isolated(true))).get();
    float[] values = ramp(1 << 20);
    assertArrayEquals(values, run(session, closing(Blob.of(values))).toFloatArray());
  }
}
