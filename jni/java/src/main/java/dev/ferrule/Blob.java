package dev.ferrule;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A value: a tensor, a sparse tensor, a sequence, a map or an absent optional. Its kind, dtype and
 * shape never change. An output outlives later runs, its inputs and its session, and can be the
 * input of another run.
 *
 * <p>Elements are in row-major order. Reading and writing convert between dtypes: half floats read
 * as floats, and unsigned integers as their true values. A number that the target cannot hold is an
 * {@link ArgumentException}, never a wrapped-around value.
 */
public final class Blob implements AutoCloseable {
  final BlobInfo info;
  final BlobStorage storage;
  private final long generation;

  Blob(BlobInfo info, long generation, BlobStorage storage) {
    this.info = info;
    this.generation = generation;
    this.storage = storage;
  }

  /**
   * Copies the values into a float32 tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(float[] values, long... shape) {
    return FlatArrays.copy(DType.FLOAT32, Primitive.FLOAT, values, 0, values.length, shape);
  }

  /**
   * Copies the values into a float64 tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(double[] values, long... shape) {
    return FlatArrays.copy(DType.FLOAT64, Primitive.DOUBLE, values, 0, values.length, shape);
  }

  /**
   * Copies the values into an int64 tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(long[] values, long... shape) {
    return FlatArrays.copy(DType.INT64, Primitive.LONG, values, 0, values.length, shape);
  }

  /**
   * Copies the values into an int32 tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(int[] values, long... shape) {
    return FlatArrays.copy(DType.INT32, Primitive.INT, values, 0, values.length, shape);
  }

  /**
   * Copies the values into an int16 tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(short[] values, long... shape) {
    return FlatArrays.copy(DType.INT16, Primitive.SHORT, values, 0, values.length, shape);
  }

  /**
   * Copies the values into an int8 tensor, because Java's bytes are signed. For uint8 values such
   * as pixels, use {@link #ofBytes(DType, byte[], long...)}.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(byte[] values, long... shape) {
    return FlatArrays.copy(DType.INT8, Primitive.BYTE, values, 0, values.length, shape);
  }

  /**
   * Copies the values into a bool tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob of(boolean[] values, long... shape) {
    return FlatArrays.copy(DType.BOOL, Primitive.BOOLEAN, values, 0, values.length, shape);
  }

  /**
   * Copies the values, as UTF-8, into a string tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the strings do not fill the shape exactly, or one is null or not
   *     valid Unicode
   */
  public static Blob of(String[] values, long... shape) {
    return Strings.toBlob(values, shape);
  }

  /**
   * Copies the remaining elements of a heap or direct buffer of either byte order, and leaves its
   * position alone. The dtype is that of the matching array.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly, or the buffer is a
   *     {@code CharBuffer}
   */
  public static Blob of(Buffer values, long... shape) {
    return Buffers.copy(Buffers.dtype(values), values, shape);
  }

  /**
   * Copies a value that has a shape of its own: a nested array such as {@code float[][]}; a flat
   * array or a buffer, which give rank 1; or a boxed primitive or a string, which give rank 0.
   *
   * @param value the value to copy
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if its class has no dtype, or a nested array is ragged or holds a
   *     null
   */
  public static Blob of(Object value) {
    if (value instanceof Buffer buffer) {
      return of(buffer, buffer.remaining());
    }
    return value.getClass().isArray() ? NestedArrays.toBlob(value) : Maps.scalar(value);
  }

  /**
   * Copies the raw elements, in native byte order, of any dtype but string.
   *
   * @param dtype the type of the elements
   * @param bytes the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob ofBytes(DType dtype, byte[] bytes, long... shape) {
    return FlatArrays.copy(dtype, Primitive.BYTE, bytes, 0, bytes.length, shape);
  }

  /**
   * Copies the remaining bytes as raw elements in the buffer's {@link ByteBuffer#order order}.
   *
   * @param dtype the type of the elements
   * @param bytes the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob ofBytes(DType dtype, ByteBuffer bytes, long... shape) {
    return Buffers.copy(dtype, bytes, shape);
  }

  /**
   * Copies strings that need not be UTF-8 into a string tensor.
   *
   * @param values the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the elements do not fill the shape exactly
   */
  public static Blob ofRawStrings(byte[][] values, long... shape) {
    return Strings.toBlob(values, shape);
  }

  /**
   * Makes a tensor over the remaining elements of a direct buffer in native byte order, with no
   * copy. The buffer stays reachable while anything uses the tensor. Do not free it by other means,
   * such as a pool or an arena, or change it during a run.
   *
   * @param direct the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the buffer is not direct, aligned and in native order, or does not
   *     fill the shape exactly
   */
  public static Blob wrap(Buffer direct, long... shape) {
    return Buffers.wrap(Buffers.dtype(direct), direct, shape);
  }

  /**
   * Like {@link #wrap(Buffer, long...)}, for the raw elements of any dtype but string.
   *
   * @param dtype the type of the elements
   * @param direct the elements, in row-major order
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the buffer is not direct, aligned and in native order, or does not
   *     fill the shape exactly
   */
  public static Blob wrap(DType dtype, ByteBuffer direct, long... shape) {
    return Buffers.wrap(dtype, direct, shape);
  }

  /**
   * Makes a tensor of zeros, or of empty strings. It may be larger than any Java array.
   *
   * @param dtype the type of the elements
   * @param shape the size of each axis
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if a size is negative
   * @throws OutOfMemoryException if the memory cannot be allocated
   */
  public static Blob zeros(DType dtype, long... shape) {
    NativeLibrary.load();
    return Reply.blob(Native.blobZeros(dtype.code(), shape.clone()));
  }

  /**
   * Makes a sequence, which may be empty. It shares the elements, which stay yours to close.
   *
   * @param elements the elements, in order
   * @return a new sequence, which the caller closes
   * @throws ArgumentException if an element is null
   * @throws ClosedException if an element is closed
   */
  public static Blob sequence(List<Blob> elements) {
    return Request.makeFrom(elements, "element", Native::blobSequence);
  }

  /**
   * Makes a map from two tensors of rank 1. The keys are distinct, and int64 or strings.
   *
   * @param keys the keys
   * @param values the value of each key
   * @return a new map, which the caller closes
   * @throws ArgumentException if the tensors do not fit those rules, or differ in length
   * @throws ClosedException if either tensor is closed
   */
  public static Blob map(Blob keys, Blob values) {
    return Request.makeFrom(List.of(keys, values), "part", ids -> Native.blobMap(ids[0], ids[1]));
  }

  /**
   * Copies a map from strings or whole numbers to boxed primitives or strings of one class.
   *
   * @param entries the entries to copy
   * @return a new map, which the caller closes
   * @throws ArgumentException if a key or value is null or of another class
   */
  public static Blob map(Map<?, ?> entries) {
    return Maps.toBlob(entries);
  }

  /**
   * Makes an optional that holds no value. An optional with a value is just that value.
   *
   * @return a new blob, which the caller closes
   */
  public static Blob absent() {
    NativeLibrary.load();
    return Reply.blob(Native.blobAbsent());
  }

  /**
   * Makes a sparse tensor in coordinate form. {@code indices} is int64[values, rank], or
   * int64[values] of row-major positions in the dense {@code shape}.
   *
   * @param values the stored values, of rank 1
   * @param indices where each value stands
   * @param shape the shape of the dense form
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the parts do not fit each other or the shape
   * @throws ClosedException if a part is closed
   */
  public static Blob sparseCoo(Blob values, Blob indices, long... shape) {
    return Request.makeFrom(
        List.of(values, indices),
        "part",
        ids -> Native.blobSparseCoo(shape.clone(), ids[0], ids[1]));
  }

  /**
   * Makes a sparse matrix in compressed-row form. {@code columns} is int64[values] and {@code
   * rowStarts} int64[rows + 1].
   *
   * @param values the stored values, of rank 1
   * @param columns the column of each value
   * @param rowStarts where each row starts among the values, and then their count
   * @param shape the shape of the dense form
   * @return a new tensor, which the caller closes
   * @throws ArgumentException if the parts do not fit each other or the shape
   * @throws ClosedException if a part is closed
   */
  public static Blob sparseCsr(Blob values, Blob columns, Blob rowStarts, long... shape) {
    return Request.makeFrom(
        List.of(values, columns, rowStarts),
        "part",
        ids -> Native.blobSparseCsr(shape.clone(), ids[0], ids[1], ids[2]));
  }

  /** {@return the kind of value: a tensor, a sequence and so on} */
  public Kind kind() {
    return info.kind();
  }

  /** {@return the dtype of a dense or sparse tensor, and null for other kinds} */
  public @Nullable DType dtype() {
    return info.dtype();
  }

  /** {@return the size of each axis of a dense or sparse tensor} */
  public long[] shape() {
    return info.shape().clone();
  }

  /**
   * {@return the number of elements of a tensor or sequence, of entries of a map, or of stored
   * values of a sparse tensor}
   */
  public long count() {
    return info.count();
  }

  /** {@return the size in bytes of a dense tensor's elements} */
  public long byteSize() {
    return info.size();
  }

  /** {@return the {@link Session#generation generation} that made this output, or else 0} */
  public long generation() {
    return generation;
  }

  /** {@return whether writes are refused} */
  public boolean isReadOnly() {
    return info.readOnly();
  }

  /**
   * {@return the position of the largest element in each row, which for a classifier's scores is an
   * index into {@link TensorSpec#labels}} Axis 0 counts the rows, and a tensor of rank 1 is one
   * row. Of equal elements the first wins, and a NaN is the largest, as in NumPy.
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or its rows are empty
   * @throws ClosedException if this blob is closed
   */
  public int[] argmax() {
    double[] values = toDoubleArray();
    long[] shape = shape();
    int[] best = new int[shape.length < 2 ? 1 : Math.toIntExact(shape[0])];
    if (best.length > 0 && values.length == 0) {
      throw new ArgumentException(this + " has empty rows, so none has a largest element");
    }
    for (int row = 0; row < best.length; row++) {
      int length = values.length / best.length;
      for (int at = 1; at < length; at++) {
        if (Double.compare(values[row * length + at], values[row * length + best[row]]) > 0) {
          best[row] = at;
        }
      }
    }
    return best;
  }

  /**
   * {@return the elements as floats}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public float[] toFloatArray() {
    float[] values = new float[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.FLOAT, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as doubles}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public double[] toDoubleArray() {
    double[] values = new double[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.DOUBLE, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as longs}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or an element does not fit
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public long[] toLongArray() {
    long[] values = new long[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.LONG, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as ints}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or an element does not fit
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public int[] toIntArray() {
    int[] values = new int[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.INT, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as shorts}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or an element does not fit
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public short[] toShortArray() {
    short[] values = new short[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.SHORT, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as bytes} A uint8 above 127 does not fit: see {@link #toRawBytes}.
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or an element does not fit
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public byte[] toByteArray() {
    byte[] values = new byte[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.BYTE, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements as booleans}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers, or an element does not fit
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[info.arrayLength(count())];
    FlatArrays.read(this, 0, Primitive.BOOLEAN, values, 0, values.length);
    return values;
  }

  /**
   * {@return the elements of a string tensor} Bytes that are not UTF-8 become U+FFFD.
   *
   * @throws ArgumentException if this is not a string tensor
   * @throws ClosedException if this blob is closed
   */
  public String[] toStringArray() {
    return Strings.read(this, 0, count());
  }

  /**
   * {@return the bytes of each element of a string tensor}
   *
   * @throws ArgumentException if this is not a string tensor
   * @throws ClosedException if this blob is closed
   */
  public byte[][] toRawStrings() {
    return Strings.readRaw(this);
  }

  /**
   * {@return the raw elements, in native byte order, of any dtype but string}
   *
   * @throws ArgumentException if this is not a dense tensor of numbers
   * @throws LimitException if it is too large for a Java array
   * @throws ClosedException if this blob is closed
   */
  public byte[] toRawBytes() {
    return FlatArrays.rawBytes(this);
  }

  /**
   * {@return the elements as an array of the tensor's rank, such as {@code float[][].class}}
   *
   * @param <T> the type of the array
   * @param type the class of the array
   * @throws ArgumentException if the class does not fit the rank or the elements
   * @throws ClosedException if this blob is closed
   */
  public <T> T toArray(Class<T> type) {
    return NestedArrays.fromBlob(this, type);
  }

  /**
   * {@return the entries of a map, in order} Each type is {@code String} or a boxed primitive.
   *
   * @param <K> the type of the keys
   * @param <V> the type of the values
   * @param keyType the class of the keys
   * @param valueType the class of the values
   * @throws ArgumentException if this is another kind of value, or a class does not fit
   * @throws ClosedException if this blob is closed
   */
  public <K, V> Map<K, V> toMap(Class<K> keyType, Class<V> valueType) {
    return Maps.toMap(this, keyType, valueType);
  }

  /**
   * {@return a sequence of maps, as a classifier's ZipMap gives it, each as by {@link #toMap}}
   *
   * @param <K> the type of the keys
   * @param <V> the type of the values
   * @param keyType the class of the keys
   * @param valueType the class of the values
   * @throws ArgumentException if this is another kind of value, or a class does not fit
   * @throws ClosedException if this blob is closed
   */
  public <K, V> List<Map<K, V>> toMaps(Class<K> keyType, Class<V> valueType) {
    return Maps.toMaps(this, keyType, valueType);
  }

  /**
   * {@return new blobs, yours to close, for a sequence's elements, a map's keys and values, or what
   * a sparse tensor was made from} Other kinds have none.
   *
   * @throws ClosedException if this blob is closed
   */
  public List<Blob> parts() {
    int count = info.arrayLength(info.parts());
    return List.of(Reply.blobs(handle().get(id -> Native.blobParts(id, count)), count));
  }

  /**
   * Copies all the elements to the start of an array of primitives.
   *
   * @param array the array to fill
   * @throws ArgumentException if an element does not fit the array's type
   * @throws BufferTooSmallException if the array is too short
   * @throws ClosedException if this blob is closed
   */
  public void read(Object array) {
    Primitive type = Primitive.of(array.getClass());
    if (Array.getLength(array) < count()) {
      throw new BufferTooSmallException(
          "%s has %d elements, but the array holds %d"
              .formatted(this, count(), Array.getLength(array)));
    }
    FlatArrays.read(this, 0, type, array, 0, (int) count());
  }

  /**
   * Copies {@code count} elements from position {@code first} into an array of primitives.
   *
   * @param first the row-major position of the first element
   * @param array the array to fill
   * @param offset where to start in the array
   * @param count how many elements to copy
   * @throws ArgumentException if the range is outside this tensor, or an element does not fit the
   *     array's type
   * @throws IndexOutOfBoundsException if the range is outside the array
   * @throws ClosedException if this blob is closed
   */
  public void read(long first, Object array, int offset, int count) {
    FlatArrays.read(this, first, Primitive.of(array.getClass()), array, offset, count);
  }

  /**
   * Overwrites all the elements with an array of as many primitives.
   *
   * @param array the new elements
   * @throws BusyException if a run is using this blob's memory
   * @throws ArgumentException if the lengths differ, a number does not fit, or this blob is
   *     read-only
   * @throws ClosedException if this blob is closed
   */
  public void write(Object array) {
    Primitive type = Primitive.of(array.getClass());
    if (Array.getLength(array) != count()) {
      throw new ArgumentException(
          "%s has %d elements, but the array has %d"
              .formatted(this, count(), Array.getLength(array)));
    }
    FlatArrays.write(this, 0, type, array, 0, (int) count());
  }

  /**
   * Overwrites {@code count} elements from position {@code first} with an array of primitives.
   *
   * @param first the row-major position of the first element
   * @param array the new elements
   * @param offset where to start in the array
   * @param count how many elements to copy
   * @throws BusyException if a run is using this blob's memory
   * @throws ArgumentException if the range is outside this tensor, a number does not fit, or this
   *     blob is read-only
   * @throws IndexOutOfBoundsException if the range is outside the array
   * @throws ClosedException if this blob is closed
   */
  public void write(long first, Object array, int offset, int count) {
    FlatArrays.write(this, first, Primitive.of(array.getClass()), array, offset, count);
  }

  /**
   * {@return the element at an index with one entry for each axis}
   *
   * @param index the element's place on each axis
   * @throws ArgumentException if the index is outside the shape, or the element does not fit the
   *     type
   * @throws ClosedException if this blob is closed
   */
  public double getDouble(long... index) {
    double[] value = new double[1];
    read(position(index), value, 0, 1);
    return value[0];
  }

  /**
   * {@return the element at an index with one entry for each axis}
   *
   * @param index the element's place on each axis
   * @throws ArgumentException if the index is outside the shape, or the element does not fit the
   *     type
   * @throws ClosedException if this blob is closed
   */
  public long getLong(long... index) {
    long[] value = new long[1];
    read(position(index), value, 0, 1);
    return value[0];
  }

  /**
   * {@return the element of a string tensor at an index with one entry for each axis}
   *
   * @param index the element's place on each axis
   * @throws ArgumentException if the index is outside the shape, or this is not a string tensor
   * @throws ClosedException if this blob is closed
   */
  public String getString(long... index) {
    return Strings.read(this, position(index), 1)[0];
  }

  /**
   * Overwrites the element at an index with one entry for each axis.
   *
   * @param value the new element
   * @param index the element's place on each axis
   * @throws BusyException if a run is using this blob's memory
   * @throws ArgumentException if the index is outside the shape, the value does not fit, or this
   *     blob is read-only
   * @throws ClosedException if this blob is closed
   */
  public void setDouble(double value, long... index) {
    write(position(index), new double[] {value}, 0, 1);
  }

  /**
   * Overwrites the element at an index with one entry for each axis.
   *
   * @param value the new element
   * @param index the element's place on each axis
   * @throws BusyException if a run is using this blob's memory
   * @throws ArgumentException if the index is outside the shape, the value does not fit, or this
   *     blob is read-only
   * @throws ClosedException if this blob is closed
   */
  public void setLong(long value, long... index) {
    write(position(index), new long[] {value}, 0, 1);
  }

  /**
   * Overwrites the elements with those of a tensor of the same dtype and shape.
   *
   * @param source the tensor to copy
   * @throws BusyException if a run is using this blob's memory
   * @throws ArgumentException if the dtypes or shapes differ, or this blob is read-only
   * @throws ClosedException if either blob is closed
   */
  public void copyFrom(Blob source) {
    handle().use(id -> Native.blobCopyFrom(id, source.handle().id()));
    Reference.reachabilityFence(source);
  }

  /**
   * {@return a buffer, in native byte order, over the tensor's own memory} That memory lives on,
   * even after {@link #close}, until the buffer and all its slices and views are unreachable.
   * Access through it is not checked against runs.
   *
   * @throws ArgumentException if this is not a dense tensor of numbers
   * @throws LimitException if it is too large for one buffer
   * @throws ClosedException if this blob is closed
   */
  public ByteBuffer asByteBuffer() {
    return asByteBuffer(0, info.arrayLength(byteSize()));
  }

  /**
   * Like {@link #asByteBuffer()}, for {@code size} bytes from {@code offset}.
   *
   * @param offset the first byte
   * @param size how many bytes
   * @return a buffer over those bytes
   * @throws ArgumentException if this is not a dense tensor of numbers
   * @throws IndexOutOfBoundsException if the range is outside this tensor
   * @throws ClosedException if this blob is closed
   */
  public ByteBuffer asByteBuffer(long offset, int size) {
    return Buffers.view(this, offset, size);
  }

  /**
   * {@return a tensor of another shape over the same memory} One size may be -1.
   *
   * @param shape the size of each axis
   * @throws ArgumentException if the shape has another number of elements
   * @throws ClosedException if this blob is closed
   */
  public Blob reshape(long... shape) {
    return derived(handle().get(id -> Native.blobReshape(id, shape.clone())));
  }

  /**
   * {@return a copy with another dtype} Floats round to the nearest value.
   *
   * @param dtype the type of the elements
   * @throws ArgumentException if an element does not fit that dtype
   * @throws ClosedException if this blob is closed
   */
  public Blob cast(DType dtype) {
    return Reply.blob(handle().get(id -> Native.blobCast(id, dtype.code())));
  }

  /**
   * {@return a blob with the same contents in writable memory of its own}
   *
   * @throws OutOfMemoryException if the memory cannot be allocated
   * @throws ClosedException if this blob is closed
   */
  public Blob copy() {
    return Reply.blob(handle().get(Native::blobClone));
  }

  /**
   * {@return another blob over the same memory, which is closed on its own}
   *
   * @throws ClosedException if this blob is closed
   */
  public Blob retain() {
    return derived(handle().get(Native::blobRetain));
  }

  /**
   * Releases this blob. Its memory is freed when no other blob, run, call or buffer refers to it.
   */
  @Override
  public void close() {
    storage.close();
  }

  /** {@return the type, such as {@code float32[1, 16]}} */
  @Override
  public String toString() {
    return info.toString();
  }

  Handle handle() {
    return storage.handle(info);
  }

  private long position(long[] index) {
    return handle().get(id -> Native.blobOffset(id, index.clone()));
  }

  /**
   * Makes a blob with this one's generation, which the core does not know for an output that was
   * returned by value.
   */
  private Blob derived(byte[] reply) {
    Blob blob = Reply.blob(reply);
    return new Blob(blob.info, generation, blob.storage);
  }
}
