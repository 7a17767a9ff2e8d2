package dev.ferrule.spark;

import dev.ferrule.ColumnMatch;
import dev.ferrule.spark.lmdb.Datum;
import java.io.Serializable;
import java.util.Objects;
import org.apache.spark.ml.image.ImageSchema;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/**
 * A column that feeds an input.
 *
 * @param ordinal its position among the operator's arguments
 * @param length how many values each row has, or -1 if the schema does not say
 * @param match its categories and fill value, or null if the core was not asked for them
 */
record InputColumn(String name, int ordinal, DataType type, long length, ColumnMatch match)
    implements Serializable {
  InputColumn with(ColumnMatch found) {
    return new InputColumn(name, ordinal, type, length, found);
  }

  boolean hasCategories() {
    return match != null && match.categories().isPresent();
  }

  boolean isVector() {
    return type.equals(SQLDataTypes.VectorType());
  }

  /** Returns whether it holds the structs of Spark's {@code image} source, or of {@code lmdb}. */
  boolean isImage() {
    return type.sameType(ImageSchema.columnSchema()) || isDatum();
  }

  boolean isDatum() {
    return type.sameType(Datum.TYPE);
  }

  /** Returns the number of axes of one row's value. */
  int depth() {
    int depth = isVector() ? 1 : 0;
    for (DataType inner = type; inner instanceof ArrayType array; inner = array.elementType()) {
      depth++;
    }
    return depth;
  }

  /** Returns the type of the innermost values. */
  DataType element() {
    DataType inner = type;
    while (inner instanceof ArrayType array) {
      inner = array.elementType();
    }
    return isVector() ? DataTypes.DoubleType : inner;
  }

  /** The match is left out: it has no equality, and follows from the model and the other fields. */
  @Override
  public boolean equals(Object other) {
    return other instanceof InputColumn that
        && name.equals(that.name)
        && ordinal == that.ordinal
        && type.equals(that.type)
        && length == that.length;
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, ordinal, type, length);
  }

  @Override
  public String toString() {
    return "column \"%s\" (%s)".formatted(name, type.simpleString());
  }
}
