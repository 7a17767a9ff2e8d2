package dev.ferrule.spark;

import dev.ferrule.Ferrule;
import dev.ferrule.Session;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The models that are open in this executor. Its tasks share them, and idle ones are closed. */
final class ModelCache {
  private static final Logger LOG = LoggerFactory.getLogger(ModelCache.class);

  /** In order of use, the least recent first. */
  private static final Map<Key, Entry> ENTRIES = new LinkedHashMap<>(16, 0.75f, true);

  private static final int MAX_IDLE_MODELS = 64;

  /** Closes idle models, and watches for killed tasks. */
  static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(
          1,
          work -> {
            Thread thread = new Thread(work, "ferrule-spark-timer");
            thread.setDaemon(true);
            return thread;
          });

  static {
    TIMER.setRemoveOnCancelPolicy(true);
  }

  private record Key(String digest, String name, Map<String, String> options) {}

  /**
   * One model. The entry's monitor guards loading, and the monitor of {@code ModelCache} guards the
   * rest.
   */
  static final class Entry {
    /** A retry holds it exclusively, to learn whether its row alone crashes the model's worker. */
    final RunLock runLock = new RunLock();

    private final Key key;
    private final ModelSource source;
    private int users;
    private Future<?> closing;
    private volatile LocalCopy copy;
    private volatile Session session;
    private volatile HealthCheck health;

    private Entry(Key key, ModelSource source) {
      this.key = key;
      this.source = source;
    }

    /** Opens the model unless it is open, and returns whether it did. */
    synchronized boolean load(ModelFiles files) {
      if (session != null) {
        return false;
      }
      if (copy == null) {
        copy = new LocalCopy(files);
      }
      session = copy.open(source);
      health = new HealthCheck(source.name(), session);
      LOG.info(
          "Loaded {} with {} threads", source.name(), session.options().toMap().get("threads"));
      return true;
    }

    LocalCopy copy() {
      return copy;
    }

    Session session() {
      return session;
    }

    HealthCheck health() {
      return health;
    }
  }

  private ModelCache() {}

  /** Returns the model's entry, which stays until it is released. */
  static synchronized Entry acquire(ModelSource source, ModelFiles files, int threads) {
    Map<String, String> options = new TreeMap<>(source.options());
    options.putIfAbsent("threads", Integer.toString(threads));
    ModelSource threaded = source.withOptions(options);
    Key key = new Key(files.digest(), source.name(), threaded.in("").options());
    Entry entry = ENTRIES.computeIfAbsent(key, unused -> new Entry(key, threaded));
    if (entry.users++ == 0 && entry.closing != null) {
      entry.closing.cancel(false);
    }
    return entry;
  }

  /** Has later tasks load the model again. The entry is closed when its last user releases it. */
  static synchronized void discard(Entry entry) {
    ENTRIES.remove(entry.key, entry);
  }

  static synchronized void release(Entry entry, long idleMillis) {
    if (--entry.users > 0) {
      return;
    }
    if (ENTRIES.containsValue(entry)) {
      entry.closing = TIMER.schedule(() -> closeIfIdle(entry), idleMillis, TimeUnit.MILLISECONDS);
      List<Entry> idle = ENTRIES.values().stream().filter(each -> each.users == 0).toList();
      if (idle.size() > MAX_IDLE_MODELS) {
        idle.get(0).closing.cancel(false);
        closeIfIdle(idle.get(0));
      }
    } else {
      close(entry, "failing");
    }
    trimIfIdle();
  }

  private static synchronized void closeIfIdle(Entry entry) {
    if (entry.users == 0 && ENTRIES.remove(entry.key, entry)) {
      close(entry, "idle");
      trimIfIdle();
    }
  }

  private static void close(Entry entry, String reason) {
    if (entry.session != null) {
      entry.session.close();
      LOG.info("Closed {}, which was {}", entry.source.name(), reason);
    }
    if (entry.copy != null) {
      entry.copy.close();
    }
  }

  /** The arena keeps the memory of past runs for reuse. Give it back when no task is running. */
  private static void trimIfIdle() {
    if (ENTRIES.values().stream().allMatch(entry -> entry.users == 0)) {
      Ferrule.trim();
    }
  }
}
