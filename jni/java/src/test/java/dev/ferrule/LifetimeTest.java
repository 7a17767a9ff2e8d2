package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class LifetimeTest extends FerruleTest {
  @Test
  void everythingClosesTwiceAndThenRefusesUse() throws Exception {
    Session session = open("accumulator");
    Blob small = row(1, 2, 3, 4);
    Blob large = Blob.of(ramp(9000));
    Stream stream = session.stream(Map.of("next_state", "state"));
    BoundCall call = stream.bind(x(1, 2, 3, 4), Map.of("y", row(0, 0, 0, 0)));
    Outputs outputs = session.run(Map.of("x", small, "state", small));
    Blob y = outputs.get("y");
    RunOptions options = new RunOptions();
    ImageTransform transform = new ImageTransform(new ImageOptions());
    for (AutoCloseable each :
        List.of(session, small, large, stream, call, outputs, options, transform)) {
      each.close();
      each.close();
    }
    List<Executable> uses =
        List.of(
            session::inputs,
            session::stats,
            () -> session.run(x(1, 2, 3, 4)),
            () -> session.submit(x(1, 2, 3, 4)),
            () -> session.reload(model("accumulator")),
            small::toFloatArray,
            small::toRawBytes,
            large::toFloatArray,
            large::asByteBuffer,
            stream::reset,
            call::run,
            () -> outputs.get("y"),
            y::toFloatArray,
            options::terminate,
            () -> open("scale_2").run(x(1, 2, 3, 4), options),
            transform::options);
    uses.forEach(use -> fails(ClosedException.class, use, "closed"));
  }

  @Test
  void aRunOutlastsTheCloseOfItsSessionAndInput() throws Exception {
    Session session = open("endless");
    Map<String, Blob> trips = trips(FOR_EVER);
    RunOptions options = closing(new RunOptions());
    Future<Outputs> running = whileRunning(trips.get("trips"), () -> session.run(trips, options));
    session.close();
    trips.get("trips").close();
    fails(ClosedException.class, () -> session.run(trips(1)));
    options.terminate();
    fails(CancelledException.class, running);
  }

  @Test
  void closingASessionEndsItsCallsAndStreams() {
    Session session = open("accumulator");
    Stream stream = closing(session.stream(Map.of("next_state", "state")));
    Blob zeros = row(0, 0, 0, 0);
    BoundCall call =
        closing(session.bind(Map.of("x", zeros, "state", zeros), Map.of("y", row(0, 0, 0, 0))));
    session.close();
    assertEquals(Status.CLOSED, fails(ClosedException.class, call::run).status());
    fails(ClosedException.class, () -> stream.step(x(1, 2, 3, 4)));
  }

  @Test
  void aHandleOfTheWrongKindOrAForgedOneIsRefused() {
    long blob = row(1).handle().id();
    fails(ClosedException.class, () -> Native.callRun(blob), "ferrule_blob");
    fails(ClosedException.class, () -> Native.sessionRelease(blob));
    fails(ClosedException.class, () -> Native.sessionGeneration(-1));
  }

  @Test
  void theCleanerFreesWhatWasNeverClosed() {
    Session.open(model("accumulator")).stream(Map.of("next_state", "state"))
        .step(Map.of("x", Blob.of(new float[1][4])), null, new RunOptions(), null);
    afterCollections("all is freed", this::isBackAtStart);
  }

  @Test
  void aBoundCallKeepsItsSessionAndInputsFromTheCleaner() throws InterruptedException {
    Blob y = Blob.zeros(DType.FLOAT32, 1, 4);
    BoundCall call =
        Session.open(model("scale_2"))
            .bind(Map.of("x", Blob.of(new float[][] {{1, 2, 3, 4}})), Map.of("y", y));
    System.gc();
    Thread.sleep(100);
    call.run();
    assertArrayEquals(new float[] {2, 4, 6, 8}, y.toFloatArray());
    call = null;
    y.close();
    afterCollections("all is freed", this::isBackAtStart);
  }

  @Test
  void aShortSoakEndsClean() throws Exception {
    assertTrue(Soak.run(MODELS, 20_000).contains("0 live handles"));
  }
}
