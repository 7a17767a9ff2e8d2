package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ferrule as a guest in a JVM: its output, exit, threads, memory and other libraries. */
class HostTest extends FerruleTest {
  private static final String COLLECT_AT_16_MIB = "-Dferrule.collect.bytes=" + (16 << 20);

  @Test
  void nothingIsPrintedOrWrittenAtHome(@TempDir File home) throws Exception {
    ProcessBuilder child = Child.scenario("once");
    child.environment().clear();
    child.environment().put("HOME", home.toString());
    assertEquals("2.0", Child.run(child));
    assertEquals(0, home.list().length);
  }

  @Test
  void systemExitDuringOpensAndRunsGivesItsCode() throws Exception {
    for (int attempt = 0; attempt < 3; attempt++) {
      assertEquals("", Child.start(Child.scenario("exitsWhileBusy")).finish(42));
    }
  }

  @Test
  void noHelperThreadKeepsTheJvmAlive() throws Exception {
    assertEquals("", Child.run(Child.scenario("returnsWhileBusy")));
  }

  @Test
  void onnxRuntimesOwnBindingWorksBesideItInEitherOrder() throws Exception {
    for (List<String> order :
        List.of(List.of("theirsFirst", "3.0\n2.0\n3.0"), List.of("oursFirst", "2.0\n3.0\n2.0"))) {
      assertEquals(order.get(1), Child.run(Child.scenario(order.get(0))));
    }
  }

  @Test
  void aMissingRuntimeIsNamedWithTheFix() throws Exception {
    ProcessBuilder child = Child.scenario("failsTwice");
    String missing = Path.of("/no/such/libonnxruntime.so").toAbsolutePath().toString();
    child.environment().put("FERRULE_ONNXRUNTIME", missing);
    String message = Child.run(child);
    assertTrue(message.contains(missing) && message.contains("FERRULE_ONNXRUNTIME"), message);
  }

  @Test
  @NeedsLinuxTools
  void defaultThreadsFollowTheAffinityMask() throws Exception {
    String cpu =
        Files.readString(Path.of("/proc/self/status"))
            .replaceAll("(?s).*Cpus_allowed_list:\\s*(\\d+).*", "$1");
    ProcessBuilder child = Child.scenario("threads");
    child.command().addAll(0, List.of("taskset", "-c", cpu));
    assertEquals("1.0", Child.run(child));
  }

  @ParameterizedTest
  @ValueSource(strings = {"-XX:-DisableExplicitGC", "-XX:+DisableExplicitGC"})
  void blobsThatAreNeverClosedCannotGrowWithoutBound(String explicitGc) throws Exception {
    ProcessBuilder child =
        Child.scenario("neverCloses", explicitGc, "-Dferrule.collect.bytes=" + (64 << 20));
    int peak = Integer.parseInt(Child.run(child));
    assertTrue(peak < 128, peak + " MiB");
  }

  @Test
  void theCollectionThresholdFallsAfterALargeBlobIsClosed() throws Exception {
    int peak =
        Integer.parseInt(Child.run(Child.scenario("closesALargeBlobThenLeaks", COLLECT_AT_16_MIB)));
    assertTrue(peak < 32, peak + " MiB");
  }

  @Test
  @Tag("once")
  void aLoopThatClosesItsLargeBlobsSoonCausesNoMoreCollections() throws Exception {
    int collections =
        Integer.parseInt(
            Child.run(Child.scenario("reusesLargeBlobs", COLLECT_AT_16_MIB, "-Xms256m")));
    assertTrue(collections < 8, collections + " collections");
  }

  @Test
  @NeedsLinuxTools
  void futuresCompleteWhenTheSystemRefusesMoreThreads() throws Exception {
    ProcessBuilder child =
        Child.scenario("completesFuturesWithNoThreadToSpare", "-Xss1g", "-Xlog:disable");
    // Each of malloc's arenas would take 64 MiB of the limited address space.
    child.environment().put("MALLOC_ARENA_MAX", "1");
    assertEquals("20.0", Child.run(child));
  }

  @Test
  @Tag("once")
  void aResultThatTheJavaHeapCannotHoldIsAnOutOfMemoryError() throws Exception {
    assertEquals("2.0", Child.run(Child.scenario("fillsTheHeap", "-Xmx16m")));
  }

  @Test
  @Tag("once")
  @NeedsLinuxTools
  void aHundredThousandClassificationsLeaveMemoryFlat() throws Exception {
    int growth =
        Integer.parseInt(
            Child.run(
                Child.scenario("classifiesMany", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch")));
    assertTrue(growth < 4, growth + " MiB");
  }

  @Test
  void aPanicAtAnyStageIsAnExceptionAndTheNextCallWorks() throws Exception {
    String library = "-Dferrule.library.path=" + System.getProperty("ferrule.native.test");
    assertEquals("2.0", Child.run(Child.scenario("panics", library)));
  }

  @Test
  void theShippedLibraryCannotBeMadeToPanic() {
    fails(UnsatisfiedLinkError.class, () -> Faults.panicAt(0));
  }
}
