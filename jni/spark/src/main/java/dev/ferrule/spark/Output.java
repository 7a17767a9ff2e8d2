package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.Dimension;
import dev.ferrule.Kind;
import dev.ferrule.TensorSpec;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.VectorUDT;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.MetadataBuilder;
import org.apache.spark.sql.types.StructField;

/**
 * An output of the model, and the column that it becomes.
 *
 * @param isBatched whether each row gets its part of axis 0, rather than the whole output
 */
record Output(TensorSpec spec, String column, Form form, boolean isBatched)
    implements Serializable {
  private static final VectorUDT VECTORS = new VectorUDT();

  /** How a row's part of a tensor is stored. */
  enum Form {
    NESTED,
    FLAT,
    VECTOR
  }

  /**
   * Returns whether axis 0 of the output can be the batch axis. {@code batch} is the fixed batch
   * size, or -1.
   */
  static boolean hasBatchAxis(TensorSpec spec, long batch) {
    if (spec.kind() != Kind.TENSOR) {
      return spec.kind() == Kind.SEQUENCE && spec.element().orElseThrow().kind() == Kind.MAP;
    }
    return spec.dims()
        .map(dims -> !dims.isEmpty() && (!dims.get(0).isFixed() || dims.get(0).size() == batch))
        .orElse(true);
  }

  StructField field(boolean isNullable) {
    boolean isTensor = spec.kind() == Kind.TENSOR;
    if (form != Form.NESTED && !isTensor || form == Form.VECTOR && spec.dtype() == DType.STRING) {
      throw new IllegalArgumentException(
          "output \"%s\" is %s, so column \"%s\" cannot be %s"
              .formatted(
                  spec.name(), spec.type(), column, form == Form.FLAT ? "flat" : "a vector"));
    }
    DataType type;
    if (form == Form.VECTOR) {
      type = SQLDataTypes.VectorType();
    } else if (isTensor) {
      type = Values.tensorType(spec, depth());
    } else {
      type = Values.type(isBatched ? spec.element().orElseThrow() : spec);
    }
    return new StructField(column, type, isNullable || spec.kind() == Kind.OPTIONAL, metadata());
  }

  /** Returns each row's value. They are copies, which outlive the blob. */
  IntFunction<Object> split(Blob blob, int rows) {
    if (spec.kind() != Kind.TENSOR) {
      if (!isBatched) {
        Object value = Values.of(blob, spec);
        return row -> value;
      }
      checkRows(blob, blob.count(), rows);
      return Values.maps(blob, spec.element().orElseThrow())::get;
    }
    long[] shape = blob.shape();
    if (isBatched) {
      checkRows(blob, shape.length == 0 ? -1 : shape[0], rows);
      shape = Arrays.copyOfRange(shape, 1, shape.length);
    }
    int length = Math.toIntExact(blob.count() / (isBatched ? rows : 1));
    if (form == Form.VECTOR) {
      double[] all = blob.toDoubleArray();
      return row ->
          VECTORS.serialize(
              Vectors.dense(Arrays.copyOfRange(all, row * length, (row + 1) * length)));
    }
    Tensor tensor = Tensor.read(blob);
    if (tensor.storage() != Tensor.Storage.of(spec.dtype())) {
      // A TorchScript file need not state its dtypes, and Spark would misread the elements.
      throw new IllegalStateException(
          "output \"%s\" is %s, but its spec has %s; declare its type with the option output_spec.%s"
              .formatted(spec.name(), blob, spec.type(), spec.name()));
    }
    long[] nesting = Values.nesting(blob, shape, depth());
    return row -> tensor.nest(row * length, nesting, 0);
  }

  /** Returns how deep the column's arrays are. */
  private int depth() {
    return form == Form.FLAT
        ? 1
        : spec.dims().map(all -> all.size() - (isBatched ? 1 : 0)).orElse(1);
  }

  private void checkRows(Blob blob, long found, int rows) {
    if (found != rows) {
      throw new IllegalStateException(
          "output \"%s\" is %s for a batch of %d, so its axis 0 is not the batch; set batchAxis to"
                  .formatted(spec.name(), blob, rows)
              + " false to run each row alone");
    }
  }

  /**
   * Returns the column's metadata: a vector's size, which later ML stages need, and a classifier's
   * labels.
   */
  private Metadata metadata() {
    MetadataBuilder metadata = new MetadataBuilder();
    List<Dimension> dims = spec.dims().orElse(null);
    if (form == Form.VECTOR && dims != null) {
      List<Dimension> row = dims.subList(isBatched ? 1 : 0, dims.size());
      long size = row.stream().mapToLong(Dimension::size).reduce(1, Math::multiplyExact);
      if (size > 0 && row.stream().allMatch(Dimension::isFixed)) {
        metadata.withMetadata(new AttributeGroup(column, Math.toIntExact(size)).toMetadata());
      }
    }
    if (!spec.labels().isEmpty()) {
      metadata.putStringArray(
          "labels", spec.labels().stream().map(Object::toString).toArray(String[]::new));
    }
    return metadata.build();
  }
}
