package dev.ferrule;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Bounds the native memory of blobs that are never closed. The garbage collector cannot see that
 * memory, so on a quiet heap it would never run. This class asks for a collection when blobs hold
 * twice the least that they have held since the last one.
 *
 * <p>A program that makes and closes large blobs in a loop would cross that threshold in every
 * iteration. So when a second collection at the same level of use frees little, that level is taken
 * to be the program's working set, and causes no more collections.
 */
final class MemoryPressure {
  private static final long MIN_THRESHOLD = Long.getLong("ferrule.collect.bytes", 256L << 20);
  private static final int BYTES_PER_HANDLE = 256;
  private static final int LARGE_BYTES = 64 << 10;
  private static final Cleaner CLEANER = Cleaner.create();
  private static final Map<Reference<Object>, Cleaner.Cleanable> REGISTERED =
      new ConcurrentHashMap<>();

  private static volatile long threshold = MIN_THRESHOLD;

  /** The highest use at which a collection freed little, since the last one that freed much. */
  private static Usage highestInVain = Usage.NONE;

  private static Usage workingSet = Usage.NONE;

  /** Handles are counted too, to tell many leaked small blobs from a few large ones in use. */
  private record Usage(long bytes, long handles) {
    static final Usage NONE = new Usage(0, 0);

    static Usage now() {
      Counters counters = Ferrule.counters();
      long handles = counters.liveHandles();
      return new Usage(counters.liveBytes() + handles * BYTES_PER_HANDLE, handles);
    }

    long threshold() {
      return Math.max(MIN_THRESHOLD, 2 * bytes);
    }

    boolean isAtMostTwice(Usage other) {
      return bytes <= 2 * other.bytes && handles <= 2 * other.handles;
    }

    Usage max(Usage other) {
      return new Usage(Math.max(bytes, other.bytes), Math.max(handles, other.handles));
    }
  }

  private MemoryPressure() {}

  /** Like {@link Cleaner#register}, but a thread that asks for a collection may run the action. */
  static Cleaner.Cleanable whenUnreachable(Object owner, Runnable release) {
    Reference<Object> key = new PhantomReference<>(owner, null);
    Cleaner.Cleanable cleanable =
        CLEANER.register(
            owner,
            () -> {
              REGISTERED.remove(key);
              release.run();
            });
    REGISTERED.put(key, cleanable);
    Reference.reachabilityFence(owner);
    return cleanable;
  }

  /**
   * Called for each new blob handle. Reading the memory use costs a native call, so only a sample
   * of the small tensors do it.
   */
  static void blobAdded(long size, long parts) {
    if (size >= LARGE_BYTES || parts > 0 || ThreadLocalRandom.current().nextInt(128) == 0) {
      Usage usage = Usage.now();
      if (usage.bytes > threshold || usage.threshold() < threshold) {
        collectIfNeeded();
      }
    }
  }

  /** Other threads that make blobs wait here too, so that they cannot outrun the collection. */
  private static synchronized void collectIfNeeded() {
    Usage before = Usage.now();
    threshold = Math.min(threshold, before.threshold());
    if (before.bytes <= threshold || before.isAtMostTwice(workingSet)) {
      return;
    }
    collect();
    Usage after = Usage.now();
    threshold = after.threshold();
    if (after.bytes < before.bytes / 4 * 3) {
      highestInVain = workingSet = Usage.NONE;
      return;
    }
    if (before.isAtMostTwice(highestInVain)) {
      workingSet = workingSet.max(before);
    }
    highestInVain = highestInVain.max(before);
  }

  private static void collect() {
    Reference<Object> clearedByCollection = new WeakReference<>(new Object());
    System.gc();
    // With -XX:+DisableExplicitGC, only allocating garbage causes a collection.
    long budget = Runtime.getRuntime().maxMemory();
    for (; budget > 0 && !clearedByCollection.refersTo(null); budget -= LARGE_BYTES) {
      Reference.reachabilityFence(new byte[LARGE_BYTES]);
    }
    // The cleaner's own thread may lag, and what it has yet to free would count as still in use.
    REGISTERED.forEach(
        (owner, cleanable) -> {
          if (owner.refersTo(null)) {
            cleanable.clean();
          }
        });
  }
}
