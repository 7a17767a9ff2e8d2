package dev.ferrule.spark;

import dev.ferrule.Ferrule;
import dev.ferrule.Session;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The models that are open in this executor. Its tasks share them, and idle ones are closed. */
final class ModelCache {
  private static final Logger LOG = LoggerFactory.getLogger(ModelCache.class);
  private static final Map<Key, Entry> ENTRIES = new HashMap<>();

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

  /** One model. Its own lock guards the loading, and the class's lock the rest. */
  static final class Entry {
    /** Runs share this, but for one that must show whether it alone kills the model's worker. */
    final ReadWriteLock turns = new ReentrantReadWriteLock();

    private final Key key;
    private final ModelSource source;
    private int users;
    private Future<?> closing;
    private volatile LocalCopy copy;
    private volatile Session session;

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
      LOG.info("Loaded {} with {} threads", source.name(), source.options().get("threads"));
      return true;
    }

    LocalCopy copy() {
      return copy;
    }

    Session session() {
      return session;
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

  static synchronized void release(Entry entry, long idleMillis) {
    if (--entry.users == 0) {
      entry.closing = TIMER.schedule(() -> closeIfIdle(entry), idleMillis, TimeUnit.MILLISECONDS);
      trimIfIdle();
    }
  }

  private static synchronized void closeIfIdle(Entry entry) {
    if (entry.users > 0 || !ENTRIES.remove(entry.key, entry)) {
      return;
    }
    if (entry.session != null) {
      entry.session.close();
      LOG.info("Closed {}, which was idle", entry.source.name());
    }
    if (entry.copy != null) {
      entry.copy.close();
    }
    trimIfIdle();
  }

  /** The arena keeps the blocks of past runs, which only running tasks have a use for. */
  private static void trimIfIdle() {
    if (ENTRIES.values().stream().allMatch(entry -> entry.users == 0)) {
      Ferrule.trim();
    }
  }
}
