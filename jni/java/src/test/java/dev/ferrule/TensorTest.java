package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class TensorTest extends FerruleTest {
  @ParameterizedTest
  @EnumSource(
      mode = EnumSource.Mode.EXCLUDE,
      names = {"STRING", "COMPLEX64", "COMPLEX128"})
  void everyDtypePassesThroughAModelBitForBit(DType dtype) {
    Session session = open("identity_" + dtype);
    assertEquals(dtype, session.inputs().get(0).dtype());
    for (int count : new int[] {8, 40_000}) {
      byte[] raw = new byte[count * dtype.bits() / 8];
      Random random = new Random(count);
      for (int i = 0; i < raw.length; i++) {
        raw[i] = (byte) random.nextInt(dtype == DType.BOOL ? 2 : 256);
      }
      Blob y = run(session, closing(Blob.ofBytes(dtype, raw, 2, count / 2)));
      assertEquals(dtype + "[2, " + count / 2 + "]", y.toString());
      assertArrayEquals(raw, y.toRawBytes());
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 255, 256, 257, 512, 513, 2048, 2049})
  void everyArrayTypeKeepsItsValuesOnEitherSideOfTheHeapLimit(int count) {
    Blob seed = closing(Blob.of(new Random(1).ints(count, 0, 2).toArray()));
    int[] ints = seed.toIntArray();
    Object[] arrays = {
      seed.toFloatArray(),
      seed.toDoubleArray(),
      seed.toLongArray(),
      ints,
      seed.toShortArray(),
      seed.toByteArray(),
      seed.toBooleanArray()
    };
    for (Object array : arrays) {
      Blob x = closing(Blob.of(array));
      Blob y = run(open("identity_" + x.dtype()), x);
      assertArrayEquals(new Object[] {array}, new Object[] {y.toArray(array.getClass())});
      assertArrayEquals(ints, y.toIntArray());
    }
  }

  @Test
  void aBlobIsACopyOfItsArrayAndShape() {
    float[] values = {1, 2};
    long[] shape = {2};
    Blob blob = closing(Blob.of(values, shape));
    values[0] = shape[0] = blob.shape()[0] = 9;
    assertArrayEquals(new float[] {1, 2}, blob.toFloatArray());
    assertArrayEquals(new long[] {2}, blob.shape());
  }

  @Test
  void halfFloatsReadAsTheirValues() {
    byte[] half = {0, 0x3c, 0, (byte) 0xc1, (byte) 0xff, 0x7b};
    Blob y = run(open("identity_float16"), closing(Blob.ofBytes(DType.FLOAT16, half, 3)));
    assertArrayEquals(new float[] {1, -2.5f, 65504}, y.toFloatArray());
    Blob brain = closing(row(1, -2.5f).cast(DType.BFLOAT16));
    assertArrayEquals(new byte[] {(byte) 0x80, 0x3f, 0x20, (byte) 0xc0}, brain.toRawBytes());
    assertArrayEquals(new float[] {1, -2.5f}, run(open("identity_bfloat16"), brain).toFloatArray());
  }

  @Test
  void unsignedAndPackedIntegersReadAsTheirTrueValuesOrNotAtAll() {
    byte[] ones = new byte[8];
    Arrays.fill(ones, (byte) -1);
    assertEquals(255, closing(Blob.ofBytes(DType.UINT8, ones, 8)).toIntArray()[0]);
    assertEquals(4294967295L, closing(Blob.ofBytes(DType.UINT32, ones, 2)).getLong(1));
    fails(ArgumentException.class, closing(Blob.ofBytes(DType.UINT8, ones, 8))::toByteArray, "255");
    fails(
        ArgumentException.class,
        closing(Blob.ofBytes(DType.UINT64, ones, 1))::toLongArray,
        "18446744073709551615");
    Blob nibbles = closing(Blob.ofBytes(DType.INT4, new byte[] {(byte) 0xf1, 0x08}, 3));
    assertArrayEquals(new int[] {1, -1, -8}, nibbles.toIntArray());
  }

  @Test
  void emptyTensorsKeepTheirShape() {
    Blob y = run(open("relu_any"), closing(Blob.of(new float[0], 1, 2, 0, 128)));
    assertArrayEquals(new long[] {1, 2, 0, 128}, y.shape());
    assertArrayEquals(new float[1][2][0][], y.toArray(float[][][][].class));
    assertEquals("int64[1, 0]", run(open("nonzero"), closing(Blob.of(new float[3]))).toString());
  }

  @Test
  void aScalarStaysRankZeroAndABareArrayIsRankOne() {
    Blob y = run(open("scalar"), closing(Blob.of(2f)));
    assertEquals("float32[]", y.toString());
    assertEquals(3, y.getDouble());
    assertEquals("float32[]", closing(Blob.of(new float[1], new long[0])).toString());
    assertEquals("float32[1]", closing(Blob.of(new float[1])).toString());
  }

  @Test
  void aRankAboveThatOfAViewRuns() {
    long[] shape = {1, 1, 1, 1, 1, 1, 1, 1, 1, 2};
    Blob y = run(open("relu_any"), closing(Blob.of(new float[] {-1, 2}, shape)));
    assertArrayEquals(shape, y.shape());
    assertArrayEquals(new float[] {0, 2}, y.toFloatArray());
  }

  @Test
  void nestedArraysGoInAndComeOut() {
    float[][][] nested = {{{1, -2}, {3, 4}, {-5, 6}}};
    Blob y = run(open("relu_any"), closing(Blob.of(nested)));
    assertArrayEquals(new float[][][] {{{1, 0}, {3, 4}, {0, 6}}}, y.toArray(float[][][].class));
    assertArrayEquals(new long[][][] {{{1, 0}, {3, 4}, {0, 6}}}, y.toArray(long[][][].class));
    fails(ArgumentException.class, () -> y.toArray(float[][].class), "float32[1, 3, 2]");
    String[][] words = {{"a", ""}, {"ç", "😀"}};
    assertArrayEquals(words, closing(Blob.of(words)).toArray(String[][].class));
  }

  @Test
  void badShapesNameTheAxis() {
    fails(
        ArgumentException.class, () -> Blob.of(new int[][][] {{{1}, {2, 3}}}), "axis 2", "[0, 1]");
    fails(ArgumentException.class, () -> Blob.of(new int[][] {{1}, null}), "axis 1", "[1]", "null");
    fails(ArgumentException.class, () -> Blob.of(new float[4], 4, -1), "axis 1");
    fails(ArgumentException.class, () -> Blob.of(new float[4], -2, -2), "axis 0");
    fails(FerruleException.class, () -> Blob.of(new float[0], 1L << 32, 1L << 32), "axis 1");
    fails(ArgumentException.class, () -> Blob.of(new float[4], 5), "float32[5]");
    fails(ArgumentException.class, () -> Blob.of(new char[1]), "char[]");
  }

  @Test
  void stringsEqualConstantsInsideTheModel() {
    Blob text = closing(Blob.of(new String[] {"a😀b", "a\0b", "a"}));
    Outputs outputs = closing(open("strings").run(Map.of("text", text)));
    assertArrayEquals(new boolean[] {true, false, false}, outputs.get("is_emoji").toBooleanArray());
    assertArrayEquals(new boolean[] {false, true, false}, outputs.get("is_nul").toBooleanArray());
    assertArrayEquals(new String[] {"a😀b", "a\0b"}, outputs.get("constants").toStringArray());
    assertEquals("a\0b", outputs.get("constants").getString(1));
  }

  @Test
  void smallStringTensorsNeedNoHandleUntilTheyAreShared() {
    Session session = open("identity_string");
    String[] words = {"", "Kraków", "\1", "😀"};
    long handles = Ferrule.counters().liveHandles();
    Blob output = run(session, run(session, closing(Blob.of(words, 2, 2))));
    assertArrayEquals(words, output.toStringArray());
    assertEquals(12, output.byteSize());
    assertTrue(Ferrule.counters().liveHandles() <= handles);
    fails(ArgumentException.class, output::toRawBytes, "string");
    assertArrayEquals(words, closing(output.reshape(4)).toStringArray());
    assertEquals("Kraków", output.getString(0, 1));
    fails(ArgumentException.class, () -> Blob.of(words, 3), "3", "4");
  }

  @Test
  void stringsOfAnyContentAndNumberComeBackUnchanged() {
    Session session = open("identity_string");
    Random random = new Random(0);
    for (int turn = 0; turn < 200; turn++) {
      byte[][] raw = new byte[random.nextInt(turn % 10 == 0 ? 700 : 4)][];
      for (int i = 0; i < raw.length; i++) {
        raw[i] = new byte[random.nextInt(turn % 7 == 0 ? 900 : 5)];
        for (int at = 0; at < raw[i].length; at++) {
          raw[i][at] = (byte) (random.nextInt(turn % 2 == 0 ? 4 : 256) - 1);
        }
      }
      Blob output = run(session, run(session, closing(Blob.ofRawStrings(raw, raw.length))));
      assertArrayEquals(raw, output.toRawStrings());
      assertArrayEquals(raw, closing(output.copy()).toRawStrings());
    }
  }

  @Test
  void badStringsNameTheirIndex() {
    fails(ArgumentException.class, () -> Blob.of(new String[] {"a", null}, 2), "string 1");
    fails(
        ArgumentException.class, () -> Blob.of(new String[] {"😀", "", "x\ud83d"}, 3), "string 2");
  }

  @Test
  void stringsThatAreNotUtf8SurviveAsBytes() {
    byte[][] raw = {{(byte) 0xff, 0}, {}, new byte[3 << 20]};
    assertArrayEquals(
        raw, run(open("identity_string"), closing(Blob.ofRawStrings(raw, 3))).toRawStrings());
  }

  @Test
  void readsAndWritesUseTheCallersArrayWithinItsBounds() {
    Blob blob = row(0, 1, 2, 3);
    float[] target = {9, 9, 9, 9, 9};
    for (int pass = 0; pass < 2; pass++) {
      blob.read(1, target, 2, 2);
      assertArrayEquals(new float[] {9, 9, 1, 2, 9}, target);
      fails(IndexOutOfBoundsException.class, () -> blob.read(0, target, 3, 3));
      fails(ArgumentException.class, () -> blob.read(-1, target, 0, 1));
      fails(ArgumentException.class, () -> blob.read(3, target, 0, 2));
    }
    fails(BufferTooSmallException.class, () -> blob.read(new float[3]), "4", "3");
    fails(IndexOutOfBoundsException.class, () -> blob.write(0, target, 4, 2));
    fails(ArgumentException.class, () -> blob.write(target), "5");
    blob.write(2, new long[] {7, 8, 9}, 1, 2);
    blob.setDouble(0.5, 0, 0);
    assertArrayEquals(new float[] {0.5f, 1, 8, 9}, blob.toFloatArray());
    fails(ArgumentException.class, () -> blob.getDouble(0, 4), "axis 1");
  }

  @Test
  void reshapeAndRetainShareMemoryAndCopyDoesNot() {
    Blob blob = row(1, 2, 3, 4);
    Blob square = closing(blob.reshape(2, -1));
    Blob kept = closing(blob.retain());
    Blob copy = closing(blob.copy());
    blob.copyFrom(row(5, 6, 7, 8));
    blob.close();
    assertEquals(7, square.getLong(1, 0));
    assertEquals(5, kept.getLong(0, 0));
    assertEquals(1, copy.getLong(0, 0));
  }

  @Test
  void threadsThatRaceToMoveASmallBlobAllWriteToTheSameMemory() throws Exception {
    Blob[] blobs = new Blob[2000];
    Arrays.setAll(blobs, i -> row(0, 0, 0, 0));
    inParallel(
        4,
        thread ->
            Arrays.stream(blobs).forEach(blob -> blob.asByteBuffer().putFloat(4 * thread, 1)));
    for (Blob blob : blobs) {
      assertArrayEquals(new float[] {1, 1, 1, 1}, blob.toFloatArray());
      blob.close();
    }
    afterCollections("the buffers let go", this::isBackAtStart);
  }

  @Test
  @Tag("once")
  void aTensorOverTwoGibibytesRuns() {
    long count = (1L << 31) + 16;
    try (Session session = Session.open(model("ends"));
        Blob x = Blob.zeros(DType.UINT8, count)) {
      x.setLong(7, 0);
      x.asByteBuffer(count - 1, 1).put((byte) 200);
      assertArrayEquals(new float[] {7, 200}, floats(session.run(Map.of("x", x))));
      fails(LimitException.class, x::toRawBytes, "in parts");
    }
    afterCollections("the buffer lets go", this::isBackAtStart);
    assertTrue(Ferrule.trim() >= count);
  }

  @Test
  void anImpossibleAllocationIsAnException() {
    fails(OutOfMemoryException.class, () -> Blob.zeros(DType.UINT8, 1L << 60));
  }

  @Test
  void theAdviceForSignedBytesGivenToAUint8InputWorks() {
    Session session = open("identity_uint8");
    byte[] pixels = {1, (byte) 200};
    SpecException refusal =
        fails(SpecException.class, () -> run(session, closing(Blob.of(pixels))), "Blob.ofBytes");
    assertFalse(refusal.getMessage().contains("cast"), refusal::getMessage);
    assertArrayEquals(
        new int[] {1, 200},
        run(session, closing(Blob.ofBytes(DType.UINT8, pixels, 2))).toIntArray());
  }

  @Test
  void aCastIsAdvisedOnlyBetweenDtypesThatCanBeCast() {
    Session session = open("identity_float32");
    for (DType dtype : DType.values()) {
      if (dtype != DType.FLOAT32) {
        Blob given = closing(Blob.zeros(dtype, 4));
        if (fails(SpecException.class, () -> run(session, given))
            .getMessage()
            .contains("cast it")) {
          assertEquals(4, run(session, closing(given.cast(DType.FLOAT32))).count());
        } else {
          fails(FerruleException.class, () -> given.cast(DType.FLOAT32));
        }
      }
    }
  }
}
