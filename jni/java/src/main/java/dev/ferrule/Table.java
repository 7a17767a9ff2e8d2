package dev.ferrule;

import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;

/**
 * Named columns of equal length, which a session takes in place of tensors. It finds the columns
 * that it needs by name, and converts them.
 *
 * <p>A value in a row is null, a {@link Number}, a {@link Boolean}, text, an enum's constant, a
 * {@code byte[]}, or an array or collection of those. A value of another class is an error only if
 * the model uses its column.
 *
 * <p>A table of rows is a copy on the Java heap, and needs no closing. Close a table of Arrow data
 * to give that memory back to its allocator.
 */
public final class Table implements AutoCloseable {
  /** The encoded rows, or null for Arrow data. */
  final MessageWriter rows;

  /** The native table of Arrow data, or null. */
  final Handle handle;

  private Table(MessageWriter rows) {
    this.rows = rows;
    handle = null;
  }

  private Table(long id) {
    rows = null;
    handle = new Handle(id, "the table", Native::tableRelease);
  }

  /**
   * Makes a table of one row.
   *
   * @param row the cells by column
   * @return a new table
   * @throws LimitException if lists nest more than 32 deep
   */
  public static Table ofRow(Map<String, ?> row) {
    return new Table(Cells.encode(row));
  }

  /**
   * Makes a table of these rows. A key that only some of them have is null in the others.
   *
   * @param rows each row's cells by column
   * @return a new table
   * @throws LimitException if lists nest more than 32 deep
   */
  public static Table ofRows(List<? extends Map<String, ?>> rows) {
    return new Table(Cells.encode(rows));
  }

  /**
   * Takes over a record batch that was exported to Arrow's C data interface, without a copy. The
   * two structs may be freed afterwards.
   *
   * @param schema the address of an {@code ArrowSchema}, which cannot be checked
   * @param array the address of an {@code ArrowArray}, which cannot be checked
   * @return a new table, which the caller closes
   * @throws FerruleException if the Arrow data cannot be imported
   */
  public static Table fromArrow(long schema, long array) {
    NativeLibrary.load();
    return new Table(Native.tableFromArrow(schema, array));
  }

  /**
   * Takes over an Arrow stream, and reads all its record batches, without a copy. The struct may be
   * freed afterwards.
   *
   * @param stream the address of an {@code ArrowArrayStream}, which cannot be checked
   * @return a new table, which the caller closes
   * @throws FerruleException if the Arrow data cannot be imported
   */
  public static Table fromArrowStream(long stream) {
    NativeLibrary.load();
    return new Table(Native.tableFromArrowStream(stream));
  }

  /** Releases its Arrow data, if it has any. Runs that were submitted with it are not affected. */
  @Override
  public void close() {
    if (handle != null) {
      handle.close();
    }
  }

  /** Calls {@code body} with the id of a native table, which is valid during that call. */
  <T> T withId(LongFunction<T> body) {
    if (handle != null) {
      return handle.get(body);
    }
    long id = Native.tableNew(rows.array(), rows.words());
    try {
      return body.apply(id);
    } finally {
      Native.tableRelease(id);
    }
  }
}
