package dev.ferrule.spark.lmdb;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.unsafe.types.UTF8String;

/** Gives the records of one range as rows, in the order of their keys. */
final class RangeReader implements PartitionReader<InternalRow> {
  private final Database database;
  private final int depth;
  private final List<String> columns;
  private final boolean needsValues;

  /** The pages that are still to be read on each level, the deepest level first. */
  private final Deque<Iterator<Long>> levels = new ArrayDeque<>();

  private Iterator<Database.Entry> entries = Collections.emptyIterator();
  private InternalRow row;

  RangeReader(Database database, LmdbScan.Range range, List<String> columns) {
    this.database = database;
    this.columns = columns;
    depth = range.depth();
    needsValues = columns.contains("label") || columns.contains("data");
    levels.push(range.roots().iterator());
  }

  @Override
  public boolean next() throws IOException {
    while (!entries.hasNext()) {
      if (levels.isEmpty()) {
        return false;
      } else if (!levels.peek().hasNext()) {
        levels.pop();
      } else if (levels.size() < depth) {
        levels.push(database.children(levels.peek().next()).iterator());
      } else {
        entries = database.entries(levels.peek().next()).iterator();
      }
    }
    row = read(entries.next());
    return true;
  }

  @Override
  public InternalRow get() {
    return row;
  }

  @Override
  public void close() throws IOException {
    database.close();
  }

  private InternalRow read(Database.Entry entry) throws IOException {
    UTF8String key = UTF8String.fromBytes(entry.key());
    Datum datum = needsValues ? parse(key, database.value(entry)) : null;
    Object[] values = new Object[columns.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] =
          switch (columns.get(i)) {
            case "key" -> key;
            case "label" -> datum.label();
            default -> datum.data();
          };
    }
    return new GenericInternalRow(values);
  }

  private Datum parse(UTF8String key, byte[] value) throws IOException {
    try {
      return Datum.parse(value);
    } catch (IOException e) {
      throw database.failure(
          "the value of the key \"%s\" is no Caffe Datum: %s".formatted(key, e.getMessage()));
    }
  }
}
