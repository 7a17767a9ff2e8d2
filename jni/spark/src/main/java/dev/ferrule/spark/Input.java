package dev.ferrule.spark;

import dev.ferrule.DType;
import dev.ferrule.Dimension;
import dev.ferrule.Kind;
import dev.ferrule.TensorSpec;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;

/**
 * An input of the model, and the columns that feed it.
 *
 * @param dims the sizes of one row's axes, with -1 for any; null if the rank is unknown
 * @param takesImages whether its column holds image files or decoded images
 */
record Input(
    TensorSpec spec, DType dtype, List<InputColumn> columns, long[] dims, boolean takesImages)
    implements Serializable {

  /** Returns whether a row has all of the input's axes, so that none is left for a batch. */
  static boolean isFilledByOneRow(TensorSpec spec, List<InputColumn> columns) {
    int depth = columns.size() == 1 ? columns.get(0).depth() : 1;
    return tensor(spec).dims().map(dims -> dims.size() <= depth).orElse(false);
  }

  /** Returns the size of axis 0, or -1 for any. */
  static long firstSize(TensorSpec spec) {
    return tensor(spec).dims().map(dims -> dims.get(0).size()).orElse(-1L);
  }

  /** Makes the input, and refuses columns whose types show that they cannot feed it. */
  static Input bind(
      ModelInfo model, TensorSpec spec, List<InputColumn> columns, boolean isBatched) {
    TensorSpec tensor = tensor(spec);
    long[] dims =
        tensor
            .dims()
            .map(all -> all.stream().skip(isBatched ? 1 : 0).mapToLong(Dimension::size).toArray())
            .orElse(null);
    Input input = new Input(spec, tensor.dtype(), columns, dims, false);
    if (tensor.kind() != Kind.TENSOR) {
      throw input.mismatch("columns can feed only dense tensors");
    }
    boolean isBinary = columns.size() == 1 && columns.get(0).type().equals(DataTypes.BinaryType);
    boolean isImage = columns.size() == 1 && columns.get(0).isImage();
    if ((isBinary || isImage) && input.dtype != DType.STRING) {
      return input.takingImages(model.images().get(spec.name()), isBatched);
    }
    columns.forEach(input::checkElements);
    input.checkShape();
    return input;
  }

  static boolean isFloating(DType dtype) {
    return dtype.name().contains("FLOAT");
  }

  /** Returns whether a row's own nesting gives its shape, rather than the spec. */
  boolean isNested() {
    return columns.size() == 1 && (dims == null || columns.get(0).depth() > 1);
  }

  /** Returns the shape of a row that is a flat list of this many values. */
  long[] shapeOf(long count) {
    if (dims == null) {
      return new long[] {count};
    }
    long known = 1;
    int free = -1;
    for (int axis = 0; axis < dims.length; axis++) {
      if (dims[axis] < 0) {
        free = axis;
      } else {
        known *= dims[axis];
      }
    }
    if (free < 0 && count == known) {
      return dims;
    }
    if (free < 0 || known == 0 || count % known != 0) {
      throw badRow(
          "a row has %d values, but must have %s%d"
              .formatted(count, free < 0 ? "" : "a multiple of ", known));
    }
    long[] shape = dims.clone();
    shape[free] = count / known;
    return shape;
  }

  /**
   * Returns the shape of a row of nested arrays. {@code nesting} has their lengths, with -1 for the
   * levels inside an empty array.
   */
  long[] shapeOf(long[] nesting) {
    long[] shape = dims == null ? nesting : dims.clone();
    int skipped = shape.length - nesting.length;
    for (int axis = 0; axis < shape.length; axis++) {
      long size = axis < skipped ? 1 : nesting[axis - skipped];
      if (size >= 0 && shape[axis] >= 0 && size != shape[axis]) {
        throw badRow("a row has the shape " + Arrays.toString(nesting));
      }
      shape[axis] = Math.max(0, Math.max(size, shape[axis]));
    }
    return shape;
  }

  BadRow badRow(String reason) {
    String names =
        columns.stream().map(column -> '"' + column.name() + '"').collect(Collectors.joining(", "));
    return new BadRow(
        "input \"%s\" (%s) from column%s %s: %s"
            .formatted(spec.name(), spec.type(), columns.size() > 1 ? "s" : "", names, reason));
  }

  /** Compares the sizes by value, so that Spark finds a cached query when it is planned again. */
  @Override
  public boolean equals(Object other) {
    return other instanceof Input that
        && spec.equals(that.spec)
        && columns.equals(that.columns)
        && Arrays.equals(dims, that.dims);
  }

  @Override
  public int hashCode() {
    return Objects.hash(spec, columns, Arrays.hashCode(dims));
  }

  private static TensorSpec tensor(TensorSpec spec) {
    return spec.kind() == Kind.OPTIONAL ? spec.element().orElseThrow() : spec;
  }

  private IllegalArgumentException mismatch(String reason) {
    return new IllegalArgumentException(badRow(reason).getMessage());
  }

  private Input takingImages(ModelInfo.Images images, boolean isBatched) {
    if (images == null) {
      String kind = columns.get(0).isImage() ? "this" : "a binary";
      throw mismatch(kind + " column holds images, which need an input of rank 4");
    } else if (images.error() != null) {
      throw mismatch(images.error());
    }
    long[] given = Arrays.copyOfRange(images.shape(), isBatched ? 1 : 0, 4);
    for (int axis = 0; dims != null && axis < dims.length; axis++) {
      if (given[axis] > 0 && dims[axis] >= 0 && given[axis] != dims[axis]) {
        throw mismatch(
            "the image transform gives each image the shape "
                + Arrays.toString(Arrays.copyOfRange(images.shape(), 1, 4)));
      }
    }
    return new Input(spec, dtype, columns, dims, true);
  }

  private void checkElements(InputColumn column) {
    DataType element = column.element();
    boolean isInteger = element instanceof IntegralType || element.equals(DataTypes.BooleanType);
    boolean fits =
        switch (dtype) {
          case STRING -> element instanceof StringType || element.equals(DataTypes.BinaryType);
          case BOOL -> element.equals(DataTypes.BooleanType);
          case COMPLEX64, COMPLEX128 -> false;
          default -> isInteger || (isFloating(dtype) && element instanceof NumericType);
        };
    if (column.hasCategories()) {
      fits = isInteger || element instanceof NumericType || element instanceof StringType;
    }
    if (!fits) {
      throw mismatch("%s does not convert to %s; cast it first".formatted(column, dtype));
    }
    if (columns.size() > 1 && column.depth() > 1) {
      throw mismatch(column + " is nested, so it cannot be joined with others; flatten it first");
    }
  }

  private void checkShape() {
    if (dims == null) {
      return;
    }
    if (isNested()) {
      int missing = dims.length - columns.get(0).depth();
      if (missing < 0 || Arrays.stream(dims, 0, missing).anyMatch(size -> size != 1)) {
        throw mismatch(
            "%s has %d axes, but a row must have %d or be flat"
                .formatted(columns.get(0), columns.get(0).depth(), dims.length));
      }
    } else if (Arrays.stream(dims).filter(size -> size < 0).count() > 1) {
      throw mismatch(
          "flat values cannot tell the sizes of two free axes; nest the arrays, or fix a size with"
              + " the option dim.<symbol>");
    } else if (columns.stream().allMatch(column -> column.length() >= 0)) {
      try {
        shapeOf(columns.stream().mapToLong(InputColumn::length).sum());
      } catch (BadRow e) {
        throw new IllegalArgumentException(e.getMessage());
      }
    }
  }
}
