package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class ExtractionTest extends FerruleTest {
  @TempDir Path root;

  private ProcessBuilder scenario(String name) {
    return Child.scenario(name, "-Dferrule.tmpdir=" + root);
  }

  private Path home() throws IOException {
    return PrivateFolder.under(root);
  }

  private List<Path> folders() throws IOException {
    return Arrays.stream(home().toFile().listFiles())
        .filter(file -> file.isDirectory())
        .map(file -> file.toPath())
        .toList();
  }

  @Test
  @Tag("once")
  void jvmsThatStartTogetherShareOnePrivateFolderThatIsMendedAndReused() throws Exception {
    List<Child> together = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      together.add(Child.start(scenario("once")));
    }
    for (Child child : together) {
      assertEquals("2.0", child.finish(0));
    }
    if (!OS.WINDOWS.isCurrentOs()) {
      assertEquals(
          "rwx------", PosixFilePermissions.toString(Files.getPosixFilePermissions(home())));
    }
    Path library = folders().get(0).resolve(NativeLibrary.FILE);
    Object written = Files.getLastModifiedTime(library);
    Files.write(library.resolveSibling(System.mapLibraryName("onnxruntime_ferrule")), new byte[99]);
    assertEquals("2.0", Child.run(scenario("interrupted")));
    assertEquals(written, Files.getLastModifiedTime(library));
    assertEquals(1, folders().size());
  }

  @Test
  @Tag("once")
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "a folder that is in use cannot be moved")
  void anotherBuildsFolderGoesOnceNoJvmHoldsIt() throws Exception {
    Child holder = Child.start(scenario("waits"));
    eventually("the library is loaded", () -> !holder.printed().isEmpty());
    Path old = Files.move(folders().get(0), home().resolve("0123-0"));
    Child.run(scenario("once"));
    try (FileChannel lock = FileChannel.open(old.resolve("in-use"), StandardOpenOption.WRITE)) {
      assertEquals(null, lock.tryLock());
    }
    holder.process().getOutputStream().close();
    assertTrue(holder.finish(0).endsWith("2.0"));
    Child.run(scenario("once"));
    assertFalse(Files.exists(old));
  }

  @Test
  @Tag("once")
  void theWaitForAJvmThatStalledWhileExtractingEnds() throws Exception {
    Path lock = home().resolve("lock");
    Child holder = Child.start(Child.scenario("holdsTheExtractionLock", "-Dlock=" + lock));
    try {
      eventually("the lock is taken", () -> !holder.printed().isEmpty());
      fails(IOException.class, () -> Extraction.into(root, Duration.ofMillis(50)), lock.toString());
    } finally {
      holder.process().getOutputStream().close();
    }
    assertEquals("true", holder.finish(0));
  }

  @Test
  void twoSiblingClassLoadersBothWork() throws Exception {
    assertEquals("{y=float32[1000, 4]}\n{y=float32[1000, 4]}", Child.run(scenario("twoLoaders")));
    assertEquals(2, folders().size());
  }

  @Test
  @Tag("once")
  @DisabledOnOs(OS.WINDOWS)
  void aFolderThatOthersCanWriteIsRefused() throws Exception {
    Path home = home();
    Files.setPosixFilePermissions(home, PosixFilePermissions.fromString("rwxrwxrwx"));
    String message = Child.run(scenario("failsTwice"));
    assertTrue(message.contains("only this user") && message.contains("-Dferrule.tmpdir"), message);
    assertEquals(0, home.toFile().list().length);
  }

  @Test
  @Tag("once")
  @NeedsLinuxTools
  void aNoexecMountIsAnsweredWithTheSetting() throws Exception {
    List<String> mounted =
        List.of(
            "unshare",
            "--mount",
            "--map-root-user",
            "sh",
            "-c",
            "mount -t tmpfs -o noexec none \"$0\" && exec \"$@\"",
            root.toString());
    ProcessBuilder probe = new ProcessBuilder(new ArrayList<>(mounted));
    probe.command().add("true");
    assumeTrue(probe.start().waitFor() == 0, "this machine allows no private mounts");
    ProcessBuilder child = scenario("failsTwice");
    child.command().addAll(0, mounted);
    String message = Child.run(child);
    assertTrue(message.contains("noexec") && message.contains("-Dferrule.tmpdir"), message);
  }

  @Test
  @Tag("once")
  void anotherBuildsFolderGoesIfNoJvmHoldsIt() throws Exception {
    Path old = Files.createDirectory(home().resolve("0123-0"));
    Files.createFile(old.resolve(NativeLibrary.FILE));
    Child.run(scenario("once"));
    assertFalse(Files.exists(old));
  }

  @Test
  @Tag("once")
  void anotherPlatformIsNamed() throws Exception {
    String message = Child.run(Child.scenario("failsTwice", "-Dos.arch=riscv64"));
    assertTrue(
        message.contains("UnsupportedException") && message.contains("-riscv64; Ferrule supports"),
        message);
  }
}
