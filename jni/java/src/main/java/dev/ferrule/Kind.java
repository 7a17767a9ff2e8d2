package dev.ferrule;

/** The kind of a value. */
public enum Kind {
  /** A dense tensor. */
  TENSOR,
  /** A list of values. */
  SEQUENCE,
  /** Keys, which are int64 or strings, with a value each. */
  MAP,
  /** In a spec, a value that may be absent. A blob of this kind is an absent one. */
  OPTIONAL,
  /** A sparse tensor. */
  SPARSE;

  private static final Kind[] ALL = values();

  static Kind of(long code) {
    return ALL[(int) code - 1];
  }
}
