package dev.ferrule;

import java.io.Serializable;
import java.util.Objects;
import java.util.Optional;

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

  /** Returns an axis of a fixed size. */
  public static Dimension of(long size) {
    if (size < 0) {
      throw new ArgumentException("a fixed size is not " + size + "; use Dimension.ANY");
    }
    return new Dimension(size, null);
  }

  /** Returns an axis that a symbol names. */
  public static Dimension of(String symbol) {
    return new Dimension(-1, Objects.requireNonNull(symbol, "symbol"));
  }

  /** Returns whether the size is fixed. */
  public boolean isFixed() {
    return size >= 0;
  }

  /** Returns the fixed size, or -1 if there is none. */
  public long size() {
    return size;
  }

  /** Returns the symbol, if there is one. */
  public Optional<String> symbol() {
    return Optional.ofNullable(symbol);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Dimension that
        && size == that.size
        && Objects.equals(symbol, that.symbol);
  }

  @Override
  public int hashCode() {
    return Objects.hash(size, symbol);
  }

  /** Returns the size, the symbol, or {@code ?}. */
  @Override
  public String toString() {
    return isFixed() ? Long.toString(size) : symbol().orElse("?");
  }
}
