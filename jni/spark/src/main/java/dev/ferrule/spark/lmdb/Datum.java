package dev.ferrule.spark.lmdb;

import static org.sparkproject.spark_core.protobuf.WireFormat.WIRETYPE_FIXED32;
import static org.sparkproject.spark_core.protobuf.WireFormat.WIRETYPE_LENGTH_DELIMITED;
import static org.sparkproject.spark_core.protobuf.WireFormat.WIRETYPE_VARINT;
import static org.sparkproject.spark_core.protobuf.WireFormat.getTagFieldNumber;
import static org.sparkproject.spark_core.protobuf.WireFormat.getTagWireType;

import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.sparkproject.spark_core.protobuf.CodedInputStream;

/**
 * Caffe's protobuf message for one example: its label, and its data as a struct of {@link #TYPE}.
 */
public record Datum(int label, InternalRow data) {
  /** {@code bytes} holds an image file if {@code encoded}, and otherwise planes, blue first. */
  public static final StructType TYPE =
      new StructType()
          .add("channels", DataTypes.IntegerType, false)
          .add("height", DataTypes.IntegerType, false)
          .add("width", DataTypes.IntegerType, false)
          .add("encoded", DataTypes.BooleanType, false)
          .add("bytes", DataTypes.BinaryType, false)
          .add("floats", DataTypes.createArrayType(DataTypes.FloatType, false), false);

  // The positions of the struct's fields.
  public static final int CHANNELS = 0;
  public static final int HEIGHT = 1;
  public static final int WIDTH = 2;
  public static final int ENCODED = 3;
  public static final int BYTES = 4;
  private static final int FLOATS = 5;

  // A field's tag is its number times 8, plus its wire type.
  private static final int CHANNELS_TAG = 1 << 3 | WIRETYPE_VARINT;
  private static final int HEIGHT_TAG = 2 << 3 | WIRETYPE_VARINT;
  private static final int WIDTH_TAG = 3 << 3 | WIRETYPE_VARINT;
  private static final int BYTES_TAG = 4 << 3 | WIRETYPE_LENGTH_DELIMITED;
  private static final int LABEL_TAG = 5 << 3 | WIRETYPE_VARINT;
  private static final int FLOAT_TAG = 6 << 3 | WIRETYPE_FIXED32;
  private static final int PACKED_FLOATS_TAG = 6 << 3 | WIRETYPE_LENGTH_DELIMITED;
  private static final int ENCODED_TAG = 7 << 3 | WIRETYPE_VARINT;

  /** Decodes with the copy of protobuf that is in Spark, and throws if the bytes are no Datum. */
  static Datum parse(byte[] message) throws IOException {
    CodedInputStream in = CodedInputStream.newInstance(message);
    Object[] data = {0, 0, 0, false, new byte[0], null};
    FloatBuffer floats = FloatBuffer.allocate(0);
    int label = 0;
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (floats.capacity() == 0 && (tag == FLOAT_TAG || tag == PACKED_FLOATS_TAG)) {
        floats = FloatBuffer.allocate(message.length / Float.BYTES);
      }
      switch (tag) {
        case CHANNELS_TAG -> data[CHANNELS] = in.readInt32();
        case HEIGHT_TAG -> data[HEIGHT] = in.readInt32();
        case WIDTH_TAG -> data[WIDTH] = in.readInt32();
        case BYTES_TAG -> data[BYTES] = in.readByteArray();
        case LABEL_TAG -> label = in.readInt32();
        case FLOAT_TAG -> floats.put(in.readFloat());
        case PACKED_FLOATS_TAG -> {
          int outer = in.pushLimit(in.readRawVarint32());
          while (!in.isAtEnd()) {
            floats.put(in.readFloat());
          }
          in.popLimit(outer);
        }
        case ENCODED_TAG -> data[ENCODED] = in.readBool();
        default -> skip(in, tag);
      }
    }
    data[FLOATS] =
        UnsafeArrayData.fromPrimitiveArray(Arrays.copyOf(floats.array(), floats.position()));
    return new Datum(label, new GenericInternalRow(data));
  }

  /**
   * Forks of Caffe add fields after the last one. A known field of another type means another
   * message, such as the AnnotatedDatum of SSD.
   */
  private static void skip(CodedInputStream in, int tag) throws IOException {
    int field = getTagFieldNumber(tag);
    if (field <= getTagFieldNumber(ENCODED_TAG) || !in.skipField(tag)) {
      throw new IOException("its field " + field + " has the wire type " + getTagWireType(tag));
    }
  }
}
