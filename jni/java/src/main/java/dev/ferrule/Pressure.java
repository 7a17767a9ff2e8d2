package dev.ferrule;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Bounds the native memory of blobs that are never closed. The collector cannot see that memory, so
 * on a quiet heap it would never run. This asks for a collection when blobs hold twice what
 * survived the last one.
 */
final class Pressure {
  private static final long FLOOR = Long.getLong("ferrule.collect.bytes", 256L << 20);
  private static final int BYTES_PER_HANDLE = 256;
  private static final int LARGE = 64 << 10;
  private static final Cleaner CLEANER = Cleaner.create();
  private static final Map<Reference<Object>, Cleaner.Cleanable> WATCHED =
      new ConcurrentHashMap<>();

  private static volatile long limit = FLOOR;

  private Pressure() {}

  /** As {@link Cleaner#register}, but a thread under pressure may do the cleaner's work. */
  static Cleaner.Cleanable whenUnreachable(Object owner, Runnable release) {
    Reference<Object> key = new PhantomReference<>(owner, null);
    Cleaner.Cleanable cleanable =
        CLEANER.register(
            owner,
            () -> {
              WATCHED.remove(key);
              release.run();
            });
    WATCHED.put(key, cleanable);
    Reference.reachabilityFence(owner);
    return cleanable;
  }

  /** Hears of a new handle to a blob. Small ones are only sampled, because a look costs a call. */
  static void added(long size, long parts) {
    boolean worthALook =
        size >= LARGE || parts > 0 || ThreadLocalRandom.current().nextInt(128) == 0;
    if (worthALook && held() > limit) {
      relieve();
    }
  }

  private static long held() {
    Counters counters = Ferrule.counters();
    return counters.liveBytes() + counters.liveHandles() * BYTES_PER_HANDLE;
  }

  /** Other threads that make blobs wait here too, so that they cannot outrun the collection. */
  private static synchronized void relieve() {
    if (held() <= limit) {
      return;
    }
    collect();
    // The cleaner's own thread may lag, and what it has yet to free would count as surviving.
    WATCHED.forEach(
        (owner, cleanable) -> {
          if (owner.refersTo(null)) {
            cleanable.clean();
          }
        });
    limit = Math.max(limit, 2 * held());
  }

  private static void collect() {
    Reference<Object> witness = new WeakReference<>(new Object());
    System.gc();
    // With -XX:+DisableExplicitGC, only garbage brings a collection about.
    long budget = Runtime.getRuntime().maxMemory();
    for (; budget > 0 && !witness.refersTo(null); budget -= LARGE) {
      Reference.reachabilityFence(new byte[LARGE]);
    }
  }
}
