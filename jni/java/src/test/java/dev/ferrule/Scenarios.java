package dev.ferrule;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.logging.Logger;

/** Programs that {@link Child} runs, each in a JVM of its own. */
final class Scenarios {
  private static Path models;

  private Scenarios() {}

  public static void main(String[] arguments) throws ReflectiveOperationException {
    models = Path.of(arguments[1]);
    Scenarios.class.getDeclaredMethod(arguments[0]).invoke(null);
  }

  private static Session open(String name, SessionOptions options) {
    return Session.open(models.resolve(name + ".onnx"), options);
  }

  private static Map<String, Blob> ones() {
    return Map.of("x", Blob.of(new float[] {1, 1, 1, 1}, 1, 4));
  }

  private static float doubled(Session session) {
    try (Outputs outputs = session.run(ones())) {
      return outputs.get(0).toFloatArray()[0];
    }
  }

  static void once() {
    try (Session session = open("scale_2", new SessionOptions())) {
      System.out.println(doubled(session));
    }
  }

  static void reopensItsOwnFile() throws IOException {
    try (var files = Files.list(Path.of(System.getProperty("folder")));
        Session first = Session.open(files.findAny().orElseThrow());
        Session second = Session.open(first.files().get(0))) {
      System.out.println(doubled(second));
    }
  }

  static void failsTwice() {
    assertThrows(FerruleException.class, Scenarios::once);
    System.out.println(assertThrows(FerruleException.class, Scenarios::once));
  }

  static void interrupted() {
    Thread.currentThread().interrupt();
    once();
    assertTrue(Thread.interrupted());
  }

  static void threads() {
    try (Session session = open("mlp", new SessionOptions())) {
      System.out.println(session.stats().get("threads"));
    }
    assertTrue(
        Thread.getAllStackTraces().keySet().stream()
            .noneMatch(t -> t.getName().startsWith("ferrule")));
  }

  /** Loads the library, and opens a model only when its input ends. */
  static void waits() throws IOException {
    System.out.println(Ferrule.version());
    System.in.readAllBytes();
    once();
  }

  static void twoLoaders() throws Exception {
    URL[] jar = {Session.class.getProtectionDomain().getCodeSource().getLocation()};
    for (int i = 0; i < 2; i++) {
      Class<?> session = new URLClassLoader(jar, null).loadClass(Session.class.getName());
      Class<?> blob = session.getClassLoader().loadClass(Blob.class.getName());
      Object opened =
          session.getMethod("open", Path.class).invoke(null, models.resolve("scale_2.onnx"));
      Object x = blob.getMethod("of", Object.class).invoke(null, (Object) new float[1000][4]);
      System.out.println(session.getMethod("run", Map.class).invoke(opened, Map.of("x", x)));
    }
  }

  static void exitsWhileBusy() throws InterruptedException {
    Logger.getLogger("").getHandlers()[0].setFilter(record -> false);
    Session endless = open("endless", new SessionOptions().threads(2).logLevel(LogLevel.INFO));
    Session batched = open("scale_2", new SessionOptions().maxBatch(8));
    List<Runnable> loops =
        List.of(
            () -> open("mlp_wide", new SessionOptions().threads(2).logLevel(LogLevel.INFO)).close(),
            () -> endless.run(Map.of("trips", Blob.of(1000L))).close(),
            () -> batched.submit(ones()).join().close());
    CountDownLatch started = new CountDownLatch(loops.size());
    for (Runnable loop : loops) {
      new Thread(
              () -> {
                loop.run();
                started.countDown();
                while (true) {
                  loop.run();
                }
              })
          .start();
    }
    started.await();
    Thread.sleep(5);
    System.exit(42);
  }

  static void returnsWhileBusy() {
    Session session = open("endless", new SessionOptions().logLevel(LogLevel.ERROR));
    session.submit(Map.of("trips", Blob.of(1L))).join();
    session.submit(Map.of("trips", Blob.of(1L << 62)));
  }

  static void theirsFirst() throws OrtException {
    theirs();
    once();
    theirs();
  }

  static void oursFirst() throws OrtException {
    once();
    theirs();
    once();
  }

  private static void theirs() throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    try (OrtSession session = environment.createSession(models.resolve("scale_3.onnx").toString());
        OnnxTensor x = OnnxTensor.createTensor(environment, new float[][] {{1, 1, 1, 1}});
        OrtSession.Result result = session.run(Map.of("x", x))) {
      System.out.println(((float[][]) result.get(0).getValue())[0][0]);
    }
  }

  /** Drops 512 MiB each of tensors, buffers, outputs and sequences, and prints the peak in MiB. */
  static void neverCloses() {
    Session session = open("relu_any", new SessionOptions().threads(1));
    Blob x = Blob.zeros(DType.FLOAT32, 1 << 20);
    List<Supplier<Object>> leaks =
        List.of(
            x::copy,
            () -> {
              try (Blob copy = x.copy()) {
                return copy.asByteBuffer();
              }
            },
            () -> session.run(Map.of("x", x)),
            () -> {
              try (Blob copy = x.copy()) {
                return Blob.sequence(List.of(copy));
              }
            });
    long peak = 0;
    for (int i = 0; i < leaks.size() * 128; i++) {
      leaks.get(i / 128).get();
      peak = Math.max(peak, Ferrule.counters().liveBytes());
    }
    System.out.println(peak >> 20);
  }

  /** Closes a 256 MiB blob, then drops 256 MiB in small blobs, and prints their peak in MiB. */
  static void closesALargeBlobThenLeaks() {
    Blob.zeros(DType.UINT8, 256 << 20).close();
    long peak = 0;
    for (int i = 0; i < 1024; i++) {
      Blob.zeros(DType.UINT8, 256 << 10);
      peak = Math.max(peak, Ferrule.counters().liveBytes());
    }
    System.out.println(peak >> 20);
  }

  /** Makes and closes the same large blobs 50 times, and prints the number of collections. */
  @SuppressWarnings("try")
  static void reusesLargeBlobs() {
    for (int i = 0; i < 50; i++) {
      try (Blob small = Blob.zeros(DType.UINT8, 1 << 20);
          Blob input = Blob.zeros(DType.UINT8, 20 << 20);
          Blob output = Blob.zeros(DType.UINT8, 30 << 20)) {
        // All three are open at once, as in a run.
      }
    }
    System.out.println(
        ManagementFactory.getGarbageCollectorMXBeans().stream()
            .mapToLong(GarbageCollectorMXBean::getCollectionCount)
            .sum());
  }

  /** Needs {@code -Xss1g}. It then limits the address space so that no new Java thread fits. */
  static void completesFuturesWithNoThreadToSpare() throws Exception {
    Session session = open("endless", new SessionOptions().threads(1).concurrency(1));
    Map<String, Blob> noTrips = Map.of("trips", Blob.of(0L));
    Map<String, Blob> forEver = Map.of("trips", Blob.of(1L << 62));
    // Blocks the only thread that the pool has, so that the next future needs a new one.
    CountDownLatch blocked = new CountDownLatch(1);
    try (RunOptions options = new RunOptions()) {
      session
          .submit(forEver, options)
          .whenComplete(
              (outputs, failure) -> {
                blocked.countDown();
                new CompletableFuture<>().join();
              });
      options.terminate();
      blocked.await();
    }
    String status = Files.readString(Path.of("/proc/self/status"));
    long size = Long.parseLong(status.replaceAll("(?s).*VmSize:\\s*(\\d+).*", "$1")) << 10;
    String limit = "--as=" + (size + (512 << 20));
    String pid = "--pid=" + ProcessHandle.current().pid();
    assertEquals(0, new ProcessBuilder("prlimit", pid, limit).start().waitFor());
    assertThrows(OutOfMemoryError.class, () -> new Thread(() -> {}).start());

    List<CompletableFuture<Float>> futures = new ArrayList<>();
    try (RunOptions options = new RunOptions()) {
      // This run holds back the others until their continuations are attached.
      session.submit(forEver, options);
      for (int i = 0; i < 20; i++) {
        futures.add(
            session
                .submit(noTrips)
                .thenApply(first -> session.submit(noTrips).thenApply(Scenarios::first).join()));
      }
      options.terminate();
    }
    float sum = 0;
    for (CompletableFuture<Float> future : futures) {
      sum += future.get(30, TimeUnit.SECONDS);
    }
    System.out.println(sum);
  }

  private static float first(Outputs outputs) {
    return outputs.get(0).toFloatArray()[0];
  }

  /** Locks the file that guards extraction, until its input ends. */
  static void holdsTheExtractionLock() throws IOException {
    Path file = Path.of(System.getProperty("lock"));
    try (FileChannel channel = FileChannel.open(file, CREATE, WRITE)) {
      System.out.println(channel.lock().isValid());
      System.in.readAllBytes();
    }
  }

  static void fillsTheHeap() {
    try (Blob strings = Blob.zeros(DType.STRING, 2 << 20)) {
      assertThrows(
          OutOfMemoryError.class, () -> Native.blobReadStrings(strings.handle().id(), 0, 2 << 20));
    }
    once();
  }

  static void classifiesMany() throws IOException {
    try (Session session = open("zipmap", new SessionOptions().threads(1))) {
      long settled = 0;
      for (int i = 0; i < 100_000; i++) {
        try (Outputs outputs = session.run(ones())) {
          Map<String, Float> scores = outputs.get(1).toMaps(String.class, Float.class).get(0);
          assertEquals(List.of("setosa", "versicolor", "virginica"), List.copyOf(scores.keySet()));
        }
        settled = i == 20_000 ? Soak.residentMebibytes() : settled;
      }
      System.out.println(Soak.residentMebibytes() - settled);
    }
  }

  static void panics() {
    Session session = open("scale_2", new SessionOptions());
    Blob y = Blob.zeros(DType.FLOAT32, 1, 4);
    BoundCall call = session.bind(ones(), Map.of("y", y));
    for (int stage = 1; stage <= 3; stage++) {
      for (Runnable use :
          List.<Runnable>of(() -> doubled(session), call, y::toFloatArray, session::generation)) {
        Faults.panicAt(stage);
        assertTrue(assertThrows(InternalException.class, use::run).getMessage().contains("panic"));
        use.run();
      }
    }
    assertThrows(InternalException.class, () -> Faults.panicAt(4));
    System.out.println(doubled(session));
  }
}
