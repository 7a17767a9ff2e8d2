package dev.ferrule.spark.lmdb;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.ferrule.spark.plan.SparkVersion;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The data source {@code lmdb}. It has a row for each {@link Datum} of Caffe's databases. */
public final class LmdbSource implements TableProvider, DataSourceRegister {
  /** {@code data} and {@code label} are the usual names of the tops of Caffe's data layer. */
  static final StructType SCHEMA =
      new StructType()
          .add("key", DataTypes.StringType, false)
          .add("label", DataTypes.IntegerType, false)
          .add("data", Datum.TYPE, false);

  private record Databases(List<Path> files, Configuration hadoop) implements SupportsRead {
    @Override
    public String name() {
      return "lmdb";
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 and 4.0 require it.
    public StructType schema() {
      return SCHEMA;
    }

    @Override
    public Set<TableCapability> capabilities() {
      return Set.of(TableCapability.BATCH_READ);
    }

    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
      return new LmdbScan.Builder(files, hadoop);
    }
  }

  /** Spark finds the source as a service, and calls this. */
  public LmdbSource() {}

  @Override
  public String shortName() {
    return "lmdb";
  }

  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    SparkVersion.check();
    return SCHEMA;
  }

  @Override
  public Table getTable(StructType schema, Transform[] parts, Map<String, String> properties) {
    Configuration hadoop = SparkSession.active().sessionState().newHadoopConf();
    // As with Spark's own file sources, the reader's options may configure the file system.
    properties.forEach(hadoop::set);
    List<Path> files = new ArrayList<>();
    try {
      for (String pattern : paths(new CaseInsensitiveStringMap(properties))) {
        Path path = new Path(pattern);
        FileStatus[] found = path.getFileSystem(hadoop).globStatus(path);
        if (found == null || found.length == 0) {
          throw new FileNotFoundException("there is no LMDB database at \"" + pattern + "\"");
        }
        for (FileStatus entry : found) {
          Path file = entry.isDirectory() ? new Path(entry.getPath(), "data.mdb") : entry.getPath();
          // Opening it refuses a wrong file before any job starts.
          new Database(file, hadoop).close();
          files.add(file);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
    return new Databases(files, hadoop);
  }

  /** Spark passes one path as it is, and several as a JSON array. */
  private static List<String> paths(CaseInsensitiveStringMap options) throws IOException {
    String several = options.getOrDefault("paths", "[]");
    List<String> paths =
        new ArrayList<>(List.of(new ObjectMapper().readValue(several, String[].class)));
    if (options.containsKey("path")) {
      paths.add(options.get("path"));
    }
    if (paths.isEmpty()) {
      throw new IllegalArgumentException("give load() the path of an LMDB database");
    }
    return paths;
  }
}
