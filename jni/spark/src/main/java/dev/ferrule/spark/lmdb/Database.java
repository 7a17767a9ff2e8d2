package dev.ferrule.spark.lmdb;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Reads the B+ tree in an LMDB data file. LMDB's own library maps a local file, whereas this reads
 * from any Hadoop file system, so that each task fetches only its own pages.
 *
 * <p>The file is a row of pages. The first two describe the two latest commits. Each page has a
 * header, which starts with the page's number and ends with its flags and the bounds of its free
 * space. Branch and leaf pages then list the offsets of their nodes.
 */
final class Database implements Closeable {
  private static final int MAGIC = 0xBEEFC0DE;
  private static final int MAX_DEPTH = 32;
  private static final int MAX_VALUE_BYTES = 1 << 30;

  // The size of a page's header, in LMDB 0.9 (format 1) and 1.0 (format 3).
  private static final int OLD_HEADER = 16;
  private static final int NEW_HEADER = 24;

  // Offsets in the description of a commit.
  private static final int FORMAT = 4;
  private static final int PAGE_SIZE = 24;
  private static final int TREE_FLAGS = 76;
  private static final int DEPTH = 78;
  private static final int PAGE_COUNTS = 80;
  private static final int ROOT = 112;
  private static final int TRANSACTION = 128;
  private static final int COMMIT_BYTES = 136;

  // The flags of pages, of nodes and of the tree.
  private static final int BRANCH = 1;
  private static final int LEAF = 2;
  private static final int OVERFLOW = 4;
  private static final int PAGE_KINDS = BRANCH | LEAF | OVERFLOW;
  private static final int VALUE_OVERFLOWS = 1;
  private static final int HAS_DUPLICATES = 4;

  /** A node starts with its value's size or its child's number, its flags and its key's size. */
  private static final int NODE_HEADER = 8;

  /** A record. Its value is in the leaf page, or else null there and starts in an overflow page. */
  record Entry(byte[] key, long overflowPage, int size, byte[] inlineValue) {}

  private final Path path;
  private final FSDataInputStream in;
  private final long length;
  private int header;
  private int pageSize;
  private ByteBuffer commit;
  private long treePagesRead;

  Database(Path path, Configuration hadoop) throws IOException {
    this.path = path;
    FileSystem system = path.getFileSystem(hadoop);
    length = system.getFileStatus(path).getLen();
    in = system.open(path);
    try {
      readLatestCommit();
    } catch (IOException e) {
      in.close();
      throw e;
    }
  }

  long root() {
    return commit.getLong(ROOT);
  }

  /** Returns the number of levels of pages, which is 0 if there are no records. */
  int depth() {
    return Short.toUnsignedInt(commit.getShort(DEPTH));
  }

  /** Returns the size of the branch, leaf and overflow pages. A sparse file can be far longer. */
  long bytesInUse() {
    long pages = 0;
    for (int kind = 0; kind < 3; kind++) {
      pages += commit.getLong(PAGE_COUNTS + kind * Long.BYTES);
    }
    return Math.max(0, Math.min(length, pages * pageSize));
  }

  /** Returns the pages under a branch page, in the order of their keys. */
  List<Long> children(long number) throws IOException {
    ByteBuffer page = treePage(number, BRANCH);
    List<Long> children = new ArrayList<>();
    for (int node : nodes(page, number)) {
      children.add(page.getLong(node) & 0xffff_ffff_ffffL);
    }
    return children;
  }

  /** Returns the records of a leaf page, in the order of their keys. */
  List<Entry> entries(long number) throws IOException {
    ByteBuffer page = treePage(number, LEAF);
    List<Entry> entries = new ArrayList<>();
    for (int node : nodes(page, number)) {
      int size = page.getInt(node);
      int flags = page.getShort(node + 4);
      int keyEnd = node + NODE_HEADER + Short.toUnsignedInt(page.getShort(node + 6));
      // LMDB 1.0 pads a key to an even length.
      int value = header == OLD_HEADER ? keyEnd : keyEnd + keyEnd % 2;
      boolean overflows = flags == VALUE_OVERFLOWS;
      if (flags != 0 && !overflows) {
        throw failure("it holds named databases, but Caffe keeps its records in the main one");
      } else if (size < 0 || size > MAX_VALUE_BYTES) {
        throw failure("page " + number + " has a value of more than 1 GiB");
      } else if (value + (overflows ? Long.BYTES : size) > pageSize) {
        throw damaged(number);
      }
      byte[] key = Arrays.copyOfRange(page.array(), node + NODE_HEADER, keyEnd);
      entries.add(
          overflows
              ? new Entry(key, page.getLong(value), size, null)
              : new Entry(key, -1, size, Arrays.copyOfRange(page.array(), value, value + size)));
    }
    return entries;
  }

  byte[] value(Entry entry) throws IOException {
    if (entry.inlineValue != null) {
      return entry.inlineValue;
    }
    page(entry.overflowPage, OVERFLOW, header);
    return read(entry.overflowPage * pageSize + header, entry.size).array();
  }

  IOException failure(String reason) {
    return new IOException("cannot read the LMDB database \"%s\": %s".formatted(path, reason));
  }

  @Override
  public void close() throws IOException {
    in.close();
  }

  private void readLatestCommit() throws IOException {
    ByteBuffer start = length < 2 * COMMIT_BYTES ? null : read(0, NEW_HEADER + Integer.BYTES);
    header = start != null && start.getInt(OLD_HEADER) == MAGIC ? OLD_HEADER : NEW_HEADER;
    if (start == null || start.getInt(header) != MAGIC) {
      throw failure("it is no LMDB file from a 64-bit, little-endian machine");
    }
    commit = read(header, COMMIT_BYTES);
    if (commit.getInt(FORMAT) != (header == OLD_HEADER ? 1 : 3)) {
      throw failure(
          "it has format %d, which is not that of LMDB 0.9 or 1.0"
              .formatted(commit.getInt(FORMAT)));
    }
    pageSize = commit.getInt(PAGE_SIZE);
    if (pageSize < 256 || pageSize > 1 << 16 || Integer.bitCount(pageSize) != 1) {
      throw damaged(0);
    }
    ByteBuffer other = read(pageSize + header, COMMIT_BYTES);
    if (other.getInt(0) != MAGIC) {
      throw damaged(1);
    } else if (other.getLong(TRANSACTION) > commit.getLong(TRANSACTION)) {
      commit = other;
    }
    if (depth() > MAX_DEPTH) {
      throw damaged(commit == other ? 1 : 0);
    } else if ((commit.getShort(TREE_FLAGS) & HAS_DUPLICATES) != 0) {
      throw failure("it allows several values for a key, which Caffe's databases do not");
    }
  }

  private ByteBuffer treePage(long number, int kind) throws IOException {
    // A sound tree has no page twice, so this bounds the work on one whose branches meet.
    if (++treePagesRead > length / pageSize) {
      throw damaged(number);
    }
    return page(number, kind, pageSize);
  }

  private ByteBuffer page(long number, int kind, int bytes) throws IOException {
    if (number < 0 || number > Long.MAX_VALUE / 2 / pageSize) {
      throw damaged(number);
    }
    ByteBuffer page = read(number * pageSize, bytes);
    if (page.getLong(0) != number || (page.getShort(header - 6) & PAGE_KINDS) != kind) {
      throw damaged(number);
    }
    return page;
  }

  /** Returns where a page's nodes start. LMDB 1.0 counts offsets from the end of the header. */
  private int[] nodes(ByteBuffer page, long number) throws IOException {
    int base = header == OLD_HEADER ? 0 : header;
    int end = base + Short.toUnsignedInt(page.getShort(header - 4));
    if (end < header || end > pageSize) {
      throw damaged(number);
    }
    int[] nodes = new int[(end - header) / Short.BYTES];
    for (int i = 0; i < nodes.length; i++) {
      nodes[i] = base + Short.toUnsignedInt(page.getShort(header + i * Short.BYTES));
      if (nodes[i] < end || nodes[i] + NODE_HEADER > pageSize) {
        throw damaged(number);
      }
    }
    return nodes;
  }

  private ByteBuffer read(long position, int size) throws IOException {
    if (position + size > length) {
      throw failure("it is cut off, or damaged: it refers to bytes past its end");
    }
    byte[] bytes = new byte[size];
    in.seek(position);
    in.readFully(bytes);
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  private IOException damaged(long page) {
    return failure("page " + page + " is damaged, or was written while it was being read");
  }
}
