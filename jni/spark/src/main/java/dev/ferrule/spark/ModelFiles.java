package dev.ferrule.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;

/**
 * The contents of a model's files as broadcasts, keyed by the relative paths of {@link
 * ModelSource}. They are read once, so a task that is retried hours later gets the same model, and
 * Spark drops them when nothing refers to them.
 */
record ModelFiles(SortedMap<String, Contents> files) implements Serializable {
  /**
   * A file is split into pieces, so that it can be larger than an array and Spark can spill each
   * piece to disk.
   */
  private static final int PIECE_BYTES = 16 << 20;

  /** A folder with one of these is a Hugging Face model, of which the core uses only some files. */
  private static final Set<String> HUB_FILES = Set.of("tokenizer.json", "preprocessor_config.json");

  /** In such a folder, hidden entries and the weights of other frameworks are not even read. */
  private static final Pattern UNUSED_IN_HUB =
      Pattern.compile("\\..*|.*\\.(safetensors|bin|h5|msgpack|ot|pt|gguf)|openvino|coreml");

  static final ModelFiles NONE = new ModelFiles(new TreeMap<>());

  record Contents(List<Broadcast<byte[]>> pieces, String digest) implements Serializable {}

  /** Where {@link #write} puts the files. */
  interface Folder {
    OutputStream create(String relativePath) throws IOException;
  }

  /** Returns these files plus those read from the Hadoop paths. A folder is read recursively. */
  ModelFiles plus(SparkSession spark, Map<String, Path> paths) {
    if (paths.isEmpty()) {
      return this;
    }
    Configuration hadoop = spark.sessionState().newHadoopConf();
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    ModelFiles more = new ModelFiles(new TreeMap<>(files));
    paths.forEach(
        (relativePath, path) -> {
          try {
            FileSystem system = path.getFileSystem(hadoop);
            more.read(context, system, system.getFileStatus(path), relativePath);
          } catch (IOException e) {
            throw new UncheckedIOException("cannot read \"" + path + "\": " + e.getMessage(), e);
          }
        });
    return more;
  }

  /** Returns whether there is a file, or a folder with files, at this path. */
  boolean has(String relativePath) {
    return files.keySet().stream().anyMatch(file -> (file + "/").startsWith(relativePath + "/"));
  }

  /** Returns these files, less those of a Hugging Face {@code folder} that are not in use. */
  ModelFiles withoutUnused(String folder, Predicate<String> isUsed) {
    SortedMap<String, Contents> kept = new TreeMap<>(files);
    if (HUB_FILES.stream().map(name -> folder + "/" + name).anyMatch(files::containsKey)) {
      kept.keySet().removeIf(file -> file.startsWith(folder + "/") && !isUsed.test(file));
    }
    return new ModelFiles(kept);
  }

  /** Returns a hash of the relative paths and contents of all the files. */
  String digest() {
    MessageDigest digest = sha256();
    files.forEach(
        (relativePath, file) ->
            digest.update((relativePath + '\0' + file.digest).getBytes(StandardCharsets.UTF_8)));
    return HexFormat.of().formatHex(digest.digest());
  }

  void write(Folder folder) throws IOException {
    for (Map.Entry<String, Contents> file : files.entrySet()) {
      try (OutputStream out = folder.create(file.getKey())) {
        for (Broadcast<byte[]> piece : file.getValue().pieces) {
          out.write(piece.value());
        }
      }
    }
  }

  private void read(
      JavaSparkContext context, FileSystem system, FileStatus entry, String relativePath)
      throws IOException {
    if (entry.isDirectory()) {
      FileStatus[] children = system.listStatus(entry.getPath());
      boolean isHub =
          Stream.of(children).anyMatch(child -> HUB_FILES.contains(child.getPath().getName()));
      for (FileStatus child : children) {
        String name = child.getPath().getName();
        if (!isHub || !UNUSED_IN_HUB.matcher(name).matches()) {
          read(context, system, child, relativePath + "/" + name);
        }
      }
      return;
    }
    List<Broadcast<byte[]>> pieces = new ArrayList<>();
    MessageDigest digest = sha256();
    try (InputStream in = system.open(entry.getPath())) {
      for (byte[] piece; (piece = in.readNBytes(PIECE_BYTES)).length > 0; ) {
        digest.update(piece);
        pieces.add(context.broadcast(piece));
      }
    }
    files.put(relativePath, new Contents(pieces, HexFormat.of().formatHex(digest.digest())));
  }

  private static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("every JVM has SHA-256", e);
    }
  }
}
