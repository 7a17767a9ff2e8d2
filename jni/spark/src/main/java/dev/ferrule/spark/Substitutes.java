package dev.ferrule.spark;

import dev.ferrule.ColumnMatch;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Replaces a column's nulls and categories with the fill value and the codes that the core gave.
 */
final class Substitutes {
  /** A value in the form that a {@link ValueBuffer} reads. */
  private record Constant(SpecializedGetters row, DataType type) {
    static Constant of(Object value) {
      boolean isText = value instanceof String;
      Object[] row = {isText ? UTF8String.fromString((String) value) : value};
      DataType number = value instanceof Long ? DataTypes.LongType : DataTypes.DoubleType;
      return new Constant(new GenericInternalRow(row), isText ? DataTypes.StringType : number);
    }
  }

  private static final Constant NAN = Constant.of(Double.NaN);

  private final DataType type;
  private final Constant fill;
  private final Constant missing;
  private final boolean refusesUnseen;
  private final boolean isKeyedByText;

  /** The code of each category, by its UTF8String or Double. Empty if the column has none. */
  private final Map<Object, Constant> codes = new HashMap<>();

  Substitutes(InputColumn column, boolean isFloating) {
    ColumnMatch match = column.match();
    type = column.element();
    fill = match.fill().map(Constant::of).orElse(null);
    missing = fill == null && isFloating ? NAN : fill;
    refusesUnseen = match.refusesUnseen();
    List<Object> categories = match.categories().orElse(List.of());
    isKeyedByText =
        type instanceof StringType && categories.stream().allMatch(String.class::isInstance);
    for (int code = 0; code < categories.size(); code++) {
      String text = categories.get(code).toString();
      Object key = isKeyedByText ? UTF8String.fromString(text) : number(text);
      if (key != null) {
        codes.putIfAbsent(key, Constant.of((long) code));
      }
    }
  }

  /**
   * Returns whether the column's values are looked up. Numbers for categories of text are codes.
   */
  boolean hasCodes() {
    return !codes.isEmpty();
  }

  /** Returns whether a NaN in the column stays one. */
  boolean keepsNaN() {
    return missing != null
        && missing.type instanceof DoubleType
        && Double.isNaN(missing.row.getDouble(0));
  }

  boolean hasFill() {
    return fill != null;
  }

  void addFill(ValueBuffer buffer) {
    buffer.add(fill.row, 0, fill.type);
  }

  /** Appends a value that is not null, or what stands for it. */
  void add(ValueBuffer buffer, SpecializedGetters values, int index) {
    boolean isFloat = type instanceof DoubleType || type instanceof FloatType;
    Constant substitute;
    if (isFloat && Double.isNaN(ValueBuffer.asDouble(values, index, type))) {
      substitute = missing;
    } else if (hasCodes()) {
      substitute = code(values, index);
    } else {
      buffer.add(values, index, type);
      return;
    }
    if (substitute == null) {
      throw new BadRow("the value is missing; set the option fill_null");
    }
    buffer.add(substitute.row, 0, substitute.type);
  }

  private Constant code(SpecializedGetters values, int index) {
    UTF8String text = type instanceof StringType ? values.getUTF8String(index) : null;
    // Adding zero turns -0.0 into 0.0.
    Object value = text != null ? text : (Object) (ValueBuffer.asDouble(values, index, type) + 0.0);
    Constant code = codes.get(text == null || isKeyedByText ? value : number(text.toString()));
    if (code == null && refusesUnseen && (text == null || !text.toString().isBlank())) {
      throw new BadRow(
          "\"%s\" is not a category that the model was trained on; to take such values as missing,"
                  .formatted(value)
              + " set the option unseen_category=missing");
    }
    return code == null ? missing : code;
  }

  /** Returns the number that text spells, or null. */
  private static Double number(String text) {
    String word = text.strip();
    if (word.equalsIgnoreCase("true") || word.equalsIgnoreCase("false")) {
      return word.length() == 4 ? 1.0 : 0.0;
    }
    try {
      // Java also reads "1f" and "1d" as numbers.
      return word.matches(".*[\\d.]") ? Double.parseDouble(word) + 0.0 : null;
    } catch (NumberFormatException e) {
      return null;
    }
  }
}
