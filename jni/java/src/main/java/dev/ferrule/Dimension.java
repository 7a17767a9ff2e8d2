package dev.ferrule;

import java.io.Serializable;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One axis of a spec: a fixed size, any size, or a named symbol such as {@code batch}. */
public final class Dimension implements Serializable {
  private static final long serialVersionUID = 1;

  /** An axis of any size and no name. */
  public static final Dimension ANY = new Dimension(-1, null);

  /** The fixed size, or -1. */
  private final long size;

  /** The symbol, or null. */
  private final String symbol;

  private Dimension(long size, String symbol) {
    this.size = size;
    this.symbol = symbol;
  }

  /**
   * {@return an axis of a fixed size}
   *
   * @param size the size
   * @throws ArgumentException if the size is negative
   */
  public static Dimension of(long size) {
    if (size < 0) {
      throw new ArgumentException("a fixed size is not " + size + "; use Dimension.ANY");
    }
    return new Dimension(size, null);
  }

  /**
   * {@return an axis that a symbol names}
   *
   * @param symbol the name, such as {@code batch}
   */
  public static Dimension of(String symbol) {
    return new Dimension(-1, Objects.requireNonNull(symbol, "symbol"));
  }

  /** {@return whether the size is fixed} */
  public boolean isFixed() {
    return size >= 0;
  }

  /** {@return the fixed size, or -1 if there is none} */
  public long size() {
    return size;
  }

  /** {@return the symbol, if there is one} */
  public Optional<String> symbol() {
    return Optional.ofNullable(symbol);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Dimension that
        && size == that.size
        && Objects.equals(symbol, that.symbol);
  }

  @Override
  public int hashCode() {
    return Objects.hash(size, symbol);
  }

  /** {@return the size, the symbol, or {@code ?}} */
  @Override
  public String toString() {
    return isFixed() ? Long.toString(size) : symbol().orElse("?");
  }
}
