package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.Kind;
import dev.ferrule.TensorSpec;
import dev.ferrule.spark.Tensor.Storage;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.types.UTF8String;

/** Converts specs to Spark's types, and whole blobs to Spark's values. */
final class Values {
  private Values() {}

  static DataType type(TensorSpec spec) {
    TensorSpec element = spec.element().orElse(null);
    return switch (spec.kind()) {
      case TENSOR -> tensorType(spec, rank(spec));
      case SEQUENCE -> DataTypes.createArrayType(type(element), element.kind() == Kind.OPTIONAL);
      case MAP -> DataTypes.createMapType(tensorType(spec, 0), tensorType(element, 0), false);
      case OPTIONAL -> type(element);
      case SPARSE ->
          throw new IllegalArgumentException("Spark has no type for an output of " + spec.type());
    };
  }

  static DataType tensorType(TensorSpec spec, int depth) {
    return depth == 0
        ? Storage.of(spec.dtype()).type
        : DataTypes.createArrayType(tensorType(spec, depth - 1), false);
  }

  /** Returns the sizes of {@code depth} levels of arrays that hold a value of this shape. */
  static long[] nesting(Blob blob, long[] shape, int depth) {
    if (shape.length == depth) {
      return shape;
    }
    long count = Arrays.stream(shape).reduce(1, Math::multiplyExact);
    if (depth == 1 || (depth == 0 && count == 1)) {
      return depth == 1 ? new long[] {count} : new long[0];
    }
    throw new IllegalStateException(
        "the model gave %s, which is not the rank that it declares; name the column in flatCols"
            .formatted(blob));
  }

  static Object of(Blob blob, TensorSpec spec) {
    TensorSpec element = spec.element().orElse(null);
    return switch (spec.kind()) {
      case OPTIONAL -> blob.kind() == Kind.OPTIONAL ? null : of(blob, element);
      case MAP -> map(blob.toMap(box(spec), box(element)));
      case SEQUENCE -> {
        List<Blob> parts = blob.parts();
        try {
          yield new GenericArrayData(parts.stream().map(part -> of(part, element)).toArray());
        } finally {
          parts.forEach(Blob::close);
        }
      }
      default -> Tensor.read(blob).nest(0, nesting(blob, blob.shape(), rank(spec)), 0);
    };
  }

  /** Returns each map of a sequence. */
  static List<Object> maps(Blob sequence, TensorSpec map) {
    return sequence.toMaps(box(map), box(map.element().orElseThrow())).stream()
        .map(Values::map)
        .toList();
  }

  /** A tensor of unknown rank is stored flat. */
  private static int rank(TensorSpec spec) {
    return spec.dims().map(List::size).orElse(1);
  }

  private static Class<?> box(TensorSpec spec) {
    return MethodType.methodType(Storage.of(spec.dtype()).element).wrap().returnType();
  }

  private static Object map(Map<?, ?> entries) {
    return new ArrayBasedMapData(array(entries.keySet()), array(entries.values()));
  }

  private static ArrayData array(Collection<?> items) {
    Object[] values = items.toArray();
    Arrays.setAll(
        values, i -> values[i] instanceof String text ? UTF8String.fromString(text) : values[i]);
    return new GenericArrayData(values);
  }
}
