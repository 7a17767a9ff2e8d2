package dev.ferrule;

import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The description of one input or output. It is immutable, and outlives its session. */
public final class TensorSpec implements Serializable {
  private static final long serialVersionUID = 1;

  private record Fields(
      String name,
      String type,
      Kind kind,
      DType dtype,
      List<Dimension> dims,
      boolean optional,
      TensorSpec element,
      List<Object> labels,
      boolean takesImages)
      implements Serializable {}

  /** The contents, in a record for its {@code equals}. */
  private final Fields fields;

  private TensorSpec(Fields fields) {
    this.fields = fields;
  }

  /** Copies a native spec, and releases it. */
  static TensorSpec fromNative(long spec) {
    try {
      long[] info = Native.specDescribe(spec);
      Kind kind = Kind.of(info[0]);
      Dimension[] dims = new Dimension[info.length - 6];
      for (int axis = 0; axis < dims.length; axis++) {
        long size = info[6 + axis];
        String symbol = size < 0 ? Text.decode(Native.specSymbol(spec, axis)) : "";
        dims[axis] =
            size >= 0
                ? Dimension.of(size)
                : symbol.isEmpty() ? Dimension.ANY : Dimension.of(symbol);
      }
      boolean isTensor = kind == Kind.TENSOR || kind == Kind.SPARSE;
      return new TensorSpec(
          new Fields(
              Text.decode(Native.specName(spec)),
              Text.decode(Native.specType(spec)),
              kind,
              DType.orNull(info[1]),
              info[2] < 0 ? null : List.of(dims),
              info[3] != 0,
              isTensor ? null : fromNative(Native.specElement(spec)),
              info[4] == 0 ? List.of() : labels(spec),
              info[5] != 0));
    } finally {
      Native.specRelease(spec);
    }
  }

  private static List<Object> labels(long spec) {
    try (Blob labels = Reply.blob(Native.specLabels(spec))) {
      Class<?> type = labels.dtype() == DType.STRING ? String.class : Long.class;
      return List.copyOf(Maps.boxed(labels, type));
    }
  }

  /** {@return the name} */
  public String name() {
    return fields.name;
  }

  /** {@return the type as messages write it, such as {@code int64[batch, tokens]}} */
  public String type() {
    return fields.type;
  }

  /** {@return the kind of value: a tensor, a sequence and so on} */
  public Kind kind() {
    return fields.kind;
  }

  /** {@return the dtype of a tensor or of a map's keys, and null for other kinds} */
  public @Nullable DType dtype() {
    return fields.dtype;
  }

  /** {@return a tensor's axes, unless its rank is unknown} A scalar has an empty list. */
  public Optional<List<Dimension>> dims() {
    return Optional.ofNullable(fields.dims);
  }

  /** {@return whether a run may leave this input out} */
  public boolean isOptional() {
    return fields.optional;
  }

  /**
   * {@return whether this input also takes image files, because the session has a transform for it}
   * Pass one file as {@code Blob.of(bytes)}, or several with {@link Blob#ofRawStrings}.
   */
  public boolean takesImages() {
    return fields.takesImages;
  }

  /** {@return the spec of a sequence's elements, a map's values or an optional's value} */
  public Optional<TensorSpec> element() {
    return Optional.ofNullable(fields.element);
  }

  /**
   * {@return a classifier's class labels, all {@code Long} or all {@code String}, in score order}
   */
  public List<Object> labels() {
    return fields.labels;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof TensorSpec that && fields.equals(that.fields);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name(), type());
  }

  @Override
  public String toString() {
    return name() + ": " + type();
  }
}
