package dev.ferrule;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * The C ABI, with one method for each function. Text is UTF-8, and blobs are returned in a {@code
 * byte[]} for {@link Reply} to read. Offsets and sizes are in bytes, and are trusted: callers check
 * them against their arrays. Call {@link NativeLibrary#load} before any method that takes no
 * handle.
 */
final class Native {
  static final int ABI_VERSION = 2;
  static final int INPUTS = 1;
  static final int OUTPUTS = 2;

  private Native() {}

  /**
   * Called from {@code failure.rs}. {@code text} is the message and any fields, with NULs between.
   */
  private static Throwable exception(int status, int index, byte[] text) {
    String[] parts = Arrays.copyOf(Text.decode(text).split("\0", -1), 7);
    return Status.of(status)
        .exception(parts[0])
        .withInput(parts[1])
        .withOutput(parts[2])
        .withFile(parts[3])
        .withOption(parts[4])
        .withColumn(parts[6])
        .withIndex(index, parts[5]);
  }

  static native int start();

  static native byte[] version();

  static native byte[] runtimeVersion();

  static native void configure(byte[] key, byte[] value);

  static native byte[] providers();

  static native long[] counters();

  static native long trim();

  static native byte[] nextLog();

  static native byte[] blobZeros(int dtype, long[] shape);

  static native byte[] blobCopy(int dtype, long[] shape, Object array, long offset, long size);

  static native byte[] blobCopyDirect(
      int dtype, long[] shape, Buffer buffer, long offset, long size);

  static native byte[] blobWrap(
      int dtype, long[] shape, Buffer buffer, long offset, long size, boolean readOnly);

  static native byte[] blobStrings(long[] shape, byte[] bytes, int size, long[] lengths);

  static native byte[] blobSequence(long[] elements);

  static native byte[] blobMap(long keys, long values);

  static native byte[] blobAbsent();

  static native byte[] blobSparseCoo(long[] shape, long values, long indices);

  static native byte[] blobSparseCsr(long[] shape, long values, long columns, long rowStarts);

  static native byte[] blobRetain(long blob);

  static native byte[] blobClone(long blob);

  static native byte[] blobReshape(long blob, long[] shape);

  static native byte[] blobCast(long blob, int dtype);

  static native byte[] blobParts(long blob, int count);

  static native byte[] blobTable(long blob);

  static native long blobOffset(long blob, long[] index);

  static native void blobRead(
      long blob, long first, long count, int dtype, Object array, long offset, long size);

  static native void blobWrite(
      long blob, long first, long count, int dtype, Object array, long offset, long size);

  static native void blobCopyFrom(long blob, long source);

  static native byte[] blobReadStrings(long blob, long first, int count);

  static native ByteBuffer blobBuffer(long blob, long offset, int size);

  static native void blobRelease(long blob);

  static native long tableNew(byte[] rows, int wordCount);

  static native long tableFromArrow(long schema, long array);

  static native long tableFromArrowStream(long stream);

  static native void tableRelease(long table);

  static native byte[] sessionColumnNames(long session);

  static native byte[] sessionMatchColumns(long session, long table);

  static native byte[] sessionConvertTable(long session, long table, int inputCount);

  static native byte[] sessionRunTable(
      long session,
      long table,
      byte[] rows,
      int rowWords,
      byte[] outputs,
      int nameWords,
      int outputCount,
      long options,
      double timeout,
      boolean mayQueue);

  static native long sessionOpen(byte[] path, long options);

  static native long sessionOpenBytes(byte[] model, long options);

  static native void sessionReload(long session, byte[] path, long options, byte[] warmUp);

  static native void sessionReloadBytes(long session, byte[] model, long options, byte[] warmUp);

  static native long sessionGeneration(long session);

  static native int sessionIsPredictable(long session);

  static native byte[] sessionMetadata(long session);

  static native byte[] sessionEngine(long session);

  static native byte[] sessionProviders(long session);

  static native byte[] sessionInnerNames(long session);

  static native long sessionOptions(long session);

  static native byte[] sessionFiles(long session);

  static native byte[] sessionRowIndependence(long session, byte[] sample);

  static native byte[] sessionStats(long session);

  static native void sessionEndProfiling(long session);

  static native long sessionCheck(long session);

  static native long sessionPosition(long session, int side, byte[] name);

  static native long sessionSpecCount(long session, int side);

  static native long sessionSpec(long session, int side, long position);

  static native byte[] sessionRun(
      long session,
      byte[] message,
      int words,
      int inputCount,
      long options,
      double timeout,
      boolean mayQueue);

  static native long sessionBind(long session, byte[] request, long[] outputs);

  static native long sessionSubmit(long session, byte[] request);

  static native void sessionDrain(long session, double seconds);

  static native long sessionStream(long session, byte[] outputs, byte[] inputs, byte[] values);

  static native long sessionTransform(long session);

  static native long sessionInputTransform(long session, byte[] input, long options);

  static native void sessionRelease(long session);

  static native long[] specDescribe(long spec);

  static native byte[] specName(long spec);

  static native byte[] specType(long spec);

  static native byte[] specSymbol(long spec, int axis);

  static native long specElement(long spec);

  static native byte[] specLabels(long spec);

  static native byte[] specSample(long spec, long freeSize);

  static native void specRelease(long spec);

  static native void callRun(long call);

  static native long callGeneration(long call);

  static native void callRelease(long call);

  static native void futurePost(long future, long inbox);

  static native byte[] futureViews(long future, int count);

  static native void futureCancel(long future);

  static native void futureRelease(long future);

  static native long inboxNew();

  static native long[] inboxTake(long inbox);

  static native byte[] streamStep(long stream, byte[] request);

  static native long streamBind(long stream, byte[] request, long[] outputs);

  static native byte[] streamState(long stream, byte[] name);

  static native void streamReset(long stream);

  static native void streamRelease(long stream);

  static native byte[] optionTable();

  static native long optionsNew(int scope);

  static native void optionsSet(long options, byte[] key, byte[] value);

  static native void optionsSetBlob(long options, byte[] key, long value);

  static native byte[] optionsEntries(long options);

  static native byte[] optionsGetBlob(long options, byte[] key);

  static native void optionsRelease(long options);

  static native long runOptionsNew();

  static native void runOptionsSet(long options, byte[] key, byte[] value);

  static native void runOptionsAttach(long options);

  static native byte[] runOptionsGet(long options, byte[] key);

  static native void runOptionsRelease(long options);

  static native long transformNew(long options);

  static native long transformOptions(long transform);

  static native byte[] transformApply(long transform, long[] images);

  static native void transformRelease(long transform);

  static native void pack(
      byte[] path, byte[] destination, long packageOptions, long sessionOptions, long transform);

  static native byte[] tune(
      byte[] path, long options, byte[] sample, double seconds, long[] bestOut);
}
