package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BufferTest extends FerruleTest {
  private static ByteBuffer direct(int size) {
    return ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
  }

  @ParameterizedTest
  @ValueSource(ints = {9, 9000})
  void everyKindOfBufferGivesItsRemainingValues(int count) {
    float[] expected = Arrays.copyOfRange(ramp(count), 3, count - 2);
    for (ByteOrder order : List.of(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
      for (ByteBuffer bytes : List.of(ByteBuffer.allocate(4 * count), direct(4 * count))) {
        FloatBuffer floats =
            bytes.order(order).asFloatBuffer().put(ramp(count)).limit(count - 2).position(3);
        bytes.limit(4 * (count - 2)).position(12);
        for (FloatBuffer view : List.of(floats, floats.slice(), floats.asReadOnlyBuffer())) {
          assertArrayEquals(expected, closing(Blob.of(view, count - 5)).toFloatArray());
        }
        assertArrayEquals(
            expected, closing(Blob.ofBytes(DType.FLOAT32, bytes, count - 5)).toFloatArray());
        assertEquals(List.of(3, 12), List.of(floats.position(), bytes.position()));
      }
    }
    FloatBuffer offset = FloatBuffer.wrap(ramp(count), 1, count - 3).slice().position(2);
    assertArrayEquals(expected, closing(Blob.of(offset)).toFloatArray());
  }

  @Test
  void aReadOnlyWindowGivesExactlyItsElements() {
    IntBuffer window =
        IntBuffer.wrap(new int[] {0, 1, 2, 3, 4, 5, 6, 7, 8}, 3, 4).asReadOnlyBuffer();
    assertArrayEquals(new int[] {3, 4, 5, 6}, closing(Blob.of(window, 2, 2)).toIntArray());
    assertEquals(3, window.position());
  }

  @Test
  void eachHalfOfABigEndianComplexNumberIsSwappedAlone() {
    ByteBuffer big = ByteBuffer.allocate(8).putFloat(1).putFloat(2).flip();
    assertArrayEquals(
        row(1, 2).toRawBytes(), closing(Blob.ofBytes(DType.COMPLEX64, big, 1)).toRawBytes());
  }

  @Test
  void aWrappedBufferIsSharedFromItsPosition() {
    FloatBuffer floats = direct(16).asFloatBuffer().position(2);
    Blob blob = closing(Blob.wrap(floats, 2));
    floats.put(3, 5);
    blob.setDouble(4, 0);
    assertArrayEquals(new float[] {4, 5}, run(open("relu_any"), blob).toFloatArray());
    assertEquals(4, floats.get(2));
  }

  @Test
  void wrappingRefusesWhatWouldNeedACopy() {
    fails(ArgumentException.class, () -> Blob.wrap(FloatBuffer.allocate(1), 1), "direct");
    fails(
        ArgumentException.class,
        () -> Blob.wrap(ByteBuffer.allocateDirect(4).asFloatBuffer(), 1),
        "nativeOrder");
    fails(
        ArgumentException.class,
        () -> Blob.wrap(DType.FLOAT32, direct(5).position(1), 1),
        "aligned");
    fails(ArgumentException.class, () -> Blob.wrap(DType.FLOAT32, direct(4), 2));
  }

  @Test
  void readOnlyStaysReadOnlyInBothDirections() {
    Blob blob = closing(Blob.wrap(direct(4).asFloatBuffer().asReadOnlyBuffer(), 1));
    assertTrue(blob.isReadOnly());
    fails(ArgumentException.class, () -> blob.setDouble(1, 0), "read-only");
    assertTrue(blob.asByteBuffer().isReadOnly());
    blob.close();
    afterCollections("the buffer lets go", this::isBackAtStart);
  }

  @Test
  void aWrappedBufferLivesExactlyAsLongAsItsLastUser() {
    ByteBuffer bytes = direct(4).putFloat(0, 7);
    Reference<ByteBuffer> witness = new WeakReference<>(bytes);
    Blob blob = Blob.wrap(DType.FLOAT32, bytes, 1);
    Blob sequence = Blob.sequence(List.of(blob));
    bytes = null;
    blob.close();
    System.gc();
    assertFalse(witness.refersTo(null));
    try (Blob element = sequence.parts().get(0)) {
      assertEquals(7, element.getDouble(0));
    }
    sequence.close();
    afterCollections("the buffer is collected", () -> witness.refersTo(null));
  }

  @Test
  void aSliceOfAViewKeepsTheMemoryAfterTheBlobIsClosed() throws InterruptedException {
    int count = 1 << 20;
    long before = Ferrule.counters().liveBytes();
    FloatBuffer slice;
    try (Blob blob = Blob.of(ramp(count))) {
      slice = blob.asByteBuffer().asFloatBuffer().slice(count - 2, 2).asReadOnlyBuffer();
    }
    System.gc();
    Thread.sleep(100);
    Ferrule.trim();
    assertEquals(before + 4 * count, Ferrule.counters().liveBytes());
    assertEquals(count - 1, slice.get(1));
    slice = null;
    afterCollections("the memory is freed", this::isBackAtStart);
  }

  @Test
  void aViewStaysInsideItsTensor() {
    fails(IndexOutOfBoundsException.class, () -> row(1, 2).asByteBuffer(4, 5));
    fails(IndexOutOfBoundsException.class, () -> row(1, 2).asByteBuffer(-1, 1));
    fails(ArgumentException.class, closing(Blob.of("text"))::asByteBuffer, "string[]");
  }

  @Test
  void theMappingOfAnEmptyFileWrapsAndGivesAnEmptyBuffer(@TempDir Path folder) throws IOException {
    try (FileChannel file = FileChannel.open(Files.createFile(folder.resolve("empty")))) {
      ByteBuffer mapping = file.map(FileChannel.MapMode.READ_ONLY, 0, 0);
      try (Blob empty = Blob.wrap(mapping, 0)) {
        assertEquals(0, empty.asByteBuffer().capacity());
      }
    }
    afterCollections("the buffer's blob is freed", this::isBackAtStart);
  }
}
