package dev.ferrule.spark;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;

/**
 * Keeps what the driver has learnt of a model, so that a transformer reads its files only once.
 *
 * <p>A transformer holds its own {@link Inspection}. A Spark Connect server makes a new transformer
 * for each request, so there the session holds them, by the transformer's id and paths.
 */
final class Inspections {
  private static final int MAX_PER_SESSION = 16;

  /** Each session's inspections in order of use, the least recent first. */
  private static final Map<SparkSession, Map<Owner, Inspection>> SESSIONS = new WeakHashMap<>();

  /**
   * What a {@link ModelInfo} depends on. The application is part of it, because broadcasts end with
   * their application.
   */
  record Key(String application, ModelSource source, List<String> outputs) {
    boolean hasFilesOf(Key other) {
      return application.equals(other.application)
          && source.paths().equals(other.source.paths())
          && source.modelFile().equals(other.source.modelFile());
    }
  }

  record Inspection(Key key, ModelInfo model) {}

  /** A loaded transformer has the id of the one that was saved, but other paths. */
  private record Owner(String uid, Map<String, Path> paths) {}

  private Inspections() {}

  /** Returns {@code last}, which may be null, if it has this key. Otherwise it opens the model. */
  static Inspection update(SparkSession spark, String uid, Inspection last, Key key) {
    Inspection current = last;
    if (last == null || !last.key.equals(key)) {
      ModelFiles files =
          last != null && last.key.hasFilesOf(key)
              ? last.model.files()
              : ModelFiles.NONE.plus(spark, key.source.paths());
      current = new Inspection(key, ModelInfo.inspect(spark, key.source, files, key.outputs));
    }
    if (isConnectRequest()) {
      remember(spark, uid, current);
    }
    return current;
  }

  /** Returns what an earlier Spark Connect request learnt for this transformer, or null. */
  static synchronized Inspection recall(SparkSession spark, String uid, ModelSource source) {
    return SESSIONS.getOrDefault(spark, Map.of()).get(new Owner(uid, source.paths()));
  }

  private static synchronized void remember(SparkSession spark, String uid, Inspection found) {
    var kept = SESSIONS.computeIfAbsent(spark, unused -> new LinkedHashMap<>(16, 0.75f, true));
    kept.put(new Owner(uid, found.key.source.paths()), found);
    if (kept.size() > MAX_PER_SESSION) {
      kept.remove(kept.keySet().iterator().next());
    }
  }

  /** The server's sessions are of the ordinary class, so only the caller tells. */
  private static boolean isConnectRequest() {
    return StackWalker.getInstance()
        .walk(
            all -> all.anyMatch(f -> f.getClassName().startsWith("org.apache.spark.sql.connect.")));
  }
}
