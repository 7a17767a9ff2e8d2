package dev.ferrule.spark;

import java.util.stream.IntStream;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;

/** A view of a column from the row {@code first} on, for {@code size} rows. */
final class ColumnSlice extends ColumnVector {
  private final ColumnVector whole;
  private final int first;
  private final int size;

  ColumnSlice(ColumnVector whole, int first, int size) {
    super(whole.dataType());
    this.whole = whole;
    this.first = first;
    this.size = size;
  }

  /** The source owns the column. */
  @Override
  public void close() {}

  @Override
  public boolean hasNull() {
    return whole.hasNull() && numNulls() > 0;
  }

  @Override
  public int numNulls() {
    return (int) IntStream.range(0, size).filter(this::isNullAt).count();
  }

  @Override
  public ColumnVector getChild(int ordinal) {
    return new ColumnSlice(whole.getChild(ordinal), first, size);
  }

  @Override
  public Decimal getDecimal(int row, int precision, int scale) {
    return whole.getDecimal(first + row, precision, scale);
  }

  @Override
  public boolean isNullAt(int row) {
    return whole.isNullAt(first + row);
  }

  @Override
  public boolean getBoolean(int row) {
    return whole.getBoolean(first + row);
  }

  @Override
  public byte getByte(int row) {
    return whole.getByte(first + row);
  }

  @Override
  public short getShort(int row) {
    return whole.getShort(first + row);
  }

  @Override
  public int getInt(int row) {
    return whole.getInt(first + row);
  }

  @Override
  public long getLong(int row) {
    return whole.getLong(first + row);
  }

  @Override
  public float getFloat(int row) {
    return whole.getFloat(first + row);
  }

  @Override
  public double getDouble(int row) {
    return whole.getDouble(first + row);
  }

  @Override
  public UTF8String getUTF8String(int row) {
    return whole.getUTF8String(first + row);
  }

  @Override
  public byte[] getBinary(int row) {
    return whole.getBinary(first + row);
  }

  @Override
  public ColumnarArray getArray(int row) {
    return whole.getArray(first + row);
  }

  @Override
  public ColumnarMap getMap(int row) {
    return whole.getMap(first + row);
  }
}
