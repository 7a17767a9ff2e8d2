package dev.ferrule.spark.lmdb;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.SerializableConfiguration;

/** Splits databases into ranges of keys, one for each task, by reading the tops of their trees. */
record LmdbScan(List<Path> files, Configuration hadoop, List<String> columns)
    implements Scan, Batch {
  /** Subtrees differ in size, so each task gets several, which evens the tasks out. */
  private static final int SUBTREES_PER_TASK = 16;

  /** Adjacent subtrees of a file, each of {@code depth} levels. */
  record Range(String file, List<Long> roots, int depth) implements InputPartition {}

  private record Readers(Broadcast<SerializableConfiguration> hadoop, List<String> columns)
      implements PartitionReaderFactory {
    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
      Range range = (Range) partition;
      try {
        Database database = new Database(new Path(range.file), hadoop.value().value());
        return new RangeReader(database, range, columns);
      } catch (IOException e) {
        throw new UncheckedIOException(e.getMessage(), e);
      }
    }
  }

  static final class Builder implements SupportsPushDownRequiredColumns {
    private LmdbScan scan;

    Builder(List<Path> files, Configuration hadoop) {
      scan = new LmdbScan(files, hadoop, List.of(LmdbSource.SCHEMA.fieldNames()));
    }

    @Override
    public void pruneColumns(StructType required) {
      scan = new LmdbScan(scan.files, scan.hadoop, List.of(required.fieldNames()));
    }

    @Override
    public Scan build() {
      return scan;
    }
  }

  @Override
  public StructType readSchema() {
    StructType schema = new StructType();
    for (String column : columns) {
      schema = schema.add(LmdbSource.SCHEMA.apply(column));
    }
    return schema;
  }

  @Override
  public String description() {
    return "lmdb " + files;
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public InputPartition[] planInputPartitions() {
    List<Range> ranges = new ArrayList<>();
    for (Path file : files) {
      try (Database database = new Database(file, hadoop)) {
        ranges.addAll(split(file, database));
      } catch (IOException e) {
        throw new UncheckedIOException(e.getMessage(), e);
      }
    }
    return ranges.toArray(InputPartition[]::new);
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    var context = JavaSparkContext.fromSparkContext(SparkSession.active().sparkContext());
    return new Readers(context.broadcast(new SerializableConfiguration(hadoop)), columns);
  }

  private static List<Range> split(Path file, Database database) throws IOException {
    long tasks = tasks(database.bytesInUse());
    int depth = database.depth();
    List<Long> roots = depth == 0 ? List.of() : List.of(database.root());
    for (; depth > 1 && roots.size() < tasks * SUBTREES_PER_TASK; depth--) {
      List<Long> children = new ArrayList<>();
      for (long root : roots) {
        children.addAll(database.children(root));
      }
      roots = children;
    }
    tasks = Math.min(tasks, roots.size());
    List<Range> ranges = new ArrayList<>();
    for (long task = 0; task < tasks; task++) {
      int from = (int) (task * roots.size() / tasks);
      int to = (int) ((task + 1) * roots.size() / tasks);
      ranges.add(new Range(file.toString(), List.copyOf(roots.subList(from, to)), depth));
    }
    return ranges;
  }

  /** Follows the settings by which Spark splits files. */
  private static long tasks(long bytes) {
    SparkSession spark = SparkSession.active();
    SQLConf conf = spark.sessionState().conf();
    long perCore = bytes / spark.sparkContext().defaultParallelism() + 1;
    long perTask =
        Math.min(conf.filesMaxPartitionBytes(), Math.max(conf.filesOpenCostInBytes(), perCore));
    return bytes / Math.max(1, perTask) + 1;
  }
}
