package dev.ferrule;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** A column of a table, and the input that it feeds. See {@link Session#matchColumns}. */
public final class ColumnMatch implements Serializable {
  private static final long serialVersionUID = 1;

  /** The column's position in the table. */
  private final int column;

  /** The name of the input. */
  private final String input;

  /** Whether an unseen category is an error. */
  private final boolean refusesUnseen;

  /** The categories, or null. */
  private final Serializable[] categories;

  /** The fill value, or null. */
  private final Serializable fill;

  private ColumnMatch(int column, String input, boolean refusesUnseen, Blob categories, Blob fill) {
    this.column = column;
    this.input = input;
    this.refusesUnseen = refusesUnseen;
    this.categories = categories.kind() == Kind.OPTIONAL ? null : values(categories);
    this.fill = fill.kind() == Kind.OPTIONAL ? null : values(fill)[0];
  }

  /**
   * The reply has a tensor of three integers for each match, then each one's categories and fill.
   */
  static List<ColumnMatch> fromReply(byte[] reply, List<String> inputs) {
    Blob[] blobs = Reply.all(reply);
    try {
      long[] facts = blobs[0].toLongArray();
      List<ColumnMatch> matches = new ArrayList<>();
      for (int i = 0; i < facts.length / 3; i++) {
        String input = inputs.get((int) facts[3 * i + 1]);
        matches.add(
            new ColumnMatch(
                (int) facts[3 * i],
                input,
                facts[3 * i + 2] != 0,
                blobs[2 * i + 1],
                blobs[2 * i + 2]));
      }
      return List.copyOf(matches);
    } finally {
      Arrays.stream(blobs).forEach(Blob::close);
    }
  }

  private static Serializable[] values(Blob tensor) {
    if (tensor.dtype() == DType.STRING) {
      return tensor.toStringArray();
    }
    boolean isFloat = tensor.dtype().name().contains("FLOAT");
    try (Blob wide = tensor.cast(isFloat ? DType.FLOAT64 : DType.INT64)) {
      return isFloat
          ? Arrays.stream(wide.toDoubleArray()).boxed().toArray(Serializable[]::new)
          : Arrays.stream(wide.toLongArray()).boxed().toArray(Serializable[]::new);
    }
  }

  /** {@return the column's position in the table} */
  public int column() {
    return column;
  }

  /** {@return the name of the input that it feeds} */
  public String input() {
    return input;
  }

  /** {@return the categories of its feature in the order of their codes: strings, or doubles} */
  public Optional<List<Object>> categories() {
    return Optional.ofNullable(categories).map(all -> List.of((Object[]) all));
  }

  /** {@return whether a value that is not among the categories is an error, rather than missing} */
  public boolean refusesUnseen() {
    return refusesUnseen;
  }

  /**
   * {@return what a null becomes by the {@link SessionOptions#fillNull} options: a String, a Long
   * or a Double} For a feature with categories it is a code.
   */
  public Optional<Object> fill() {
    return Optional.ofNullable(fill);
  }

  @Override
  public String toString() {
    return "column " + column + " -> " + input;
  }
}
