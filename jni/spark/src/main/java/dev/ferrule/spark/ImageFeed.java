package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.FerruleException;
import dev.ferrule.ImageTransform;
import dev.ferrule.OutOfMemoryException;
import dev.ferrule.spark.lmdb.Datum;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/** Feeds an input from a column of image files, of Spark's decoded images or of Caffe's Datums. */
final class ImageFeed extends Feed {
  // The fields of Spark's image struct.
  private static final int HEIGHT = 1;
  private static final int WIDTH = 2;
  private static final int CHANNELS = 3;
  private static final int DATA = 5;
  private static final int FIELD_COUNT = 6;

  /** A file's bytes at rank 1, or pixels. */
  private record Image(byte[] bytes, long... shape) {}

  private final ImageTransform transform;
  private final boolean isBatched;
  private final boolean isStruct;
  private final boolean isDatum;
  private final int threads;
  private final List<RowSlot> slots = new ArrayList<>();
  private final List<Image> images = new ArrayList<>();

  ImageFeed(Input input, int position, ImageTransform transform, boolean isBatched, int threads) {
    super(input, position, new ValueBuffer.Floats());
    this.transform = transform;
    this.isBatched = isBatched;
    this.threads = threads;
    isStruct = input.columns().get(0).isImage();
    isDatum = input.columns().get(0).isDatum();
  }

  @Override
  void add(RowSlot slot, InternalRow arguments) {
    InputColumn column = input.columns().get(0);
    if (arguments.isNullAt(column.ordinal())) {
      slot.error = "column \"" + column.name() + "\" is null";
      return;
    }
    try {
      images.add(read(column, arguments));
    } catch (BadRow e) {
      slot.error = "column \"" + column.name() + "\": " + e.getMessage();
      return;
    }
    slots.add(slot);
    // A transform uses at most one thread for each image, so this keeps it within the task's CPUs.
    if (slots.size() == threads) {
      finish();
    }
  }

  @Override
  void finish() {
    if (!slots.isEmpty()) {
      decode(0, slots.size());
    }
    slots.clear();
    images.clear();
  }

  private Image read(InputColumn column, InternalRow arguments) {
    if (isDatum) {
      return readDatum(column, arguments.getStruct(column.ordinal(), Datum.TYPE.size()));
    } else if (!isStruct) {
      byte[] file = arguments.getBinary(column.ordinal());
      return new Image(file, file.length);
    }
    InternalRow image = arguments.getStruct(column.ordinal(), FIELD_COUNT);
    int height = image.getInt(HEIGHT);
    int width = image.getInt(WIDTH);
    int channels = image.getInt(CHANNELS);
    if (image.isNullAt(DATA) || height <= 0 || width <= 0 || channels <= 0) {
      throw new BadRow("Spark could not decode the image");
    }
    byte[] pixels = image.getBinary(DATA).clone();
    checkSize(pixels, height, width, channels);
    // Spark stores blue first, and the transform takes red first.
    for (int at = 0; channels >= 3 && at < pixels.length; at += channels) {
      byte blue = pixels[at];
      pixels[at] = pixels[at + 2];
      pixels[at + 2] = blue;
    }
    return new Image(pixels, height, width, channels);
  }

  private static Image readDatum(InputColumn column, InternalRow datum) {
    byte[] bytes = datum.isNullAt(Datum.BYTES) ? new byte[0] : datum.getBinary(Datum.BYTES);
    int channels = datum.getInt(Datum.CHANNELS);
    if (datum.getBoolean(Datum.ENCODED)) {
      return new Image(bytes, bytes.length);
    } else if (bytes.length == 0) {
      throw new BadRow(
          "the Datum has no bytes; if it holds floats, feed the model \"%s.floats\""
              .formatted(column.name()));
    } else if (channels != 1 && channels != 3) {
      throw new BadRow("the Datum has %d channels, but an image has 1 or 3".formatted(channels));
    }
    int height = datum.getInt(Datum.HEIGHT);
    int width = datum.getInt(Datum.WIDTH);
    checkSize(bytes, height, width, channels);
    // Caffe stores whole planes, blue first, and the transform takes pixels, red first.
    byte[] pixels = new byte[bytes.length];
    for (int channel = 0, from = 0; channel < channels; channel++) {
      for (int to = channels - 1 - channel; to < pixels.length; to += channels) {
        pixels[to] = bytes[from++];
      }
    }
    return new Image(pixels, height, width, channels);
  }

  private static void checkSize(byte[] pixels, int height, int width, int channels) {
    if (height <= 0
        || pixels.length % channels != 0
        || pixels.length / channels != (long) height * width) {
      throw new BadRow(
          "%d bytes are not %d×%d pixels of %d channels"
              .formatted(pixels.length, width, height, channels));
    }
  }

  private Blob transform(List<Image> batch) {
    List<Blob> blobs = new ArrayList<>();
    try {
      batch.forEach(image -> blobs.add(Blob.ofBytes(DType.UINT8, image.bytes(), image.shape())));
      return transform.apply(blobs.toArray(Blob[]::new));
    } finally {
      blobs.forEach(Blob::close);
    }
  }

  private void decode(int from, int to) {
    try (Blob batch = transform(images.subList(from, to))) {
      long[] shape = batch.shape();
      shape[0] = 1;
      shape = input.shapeOf(Arrays.copyOfRange(shape, isBatched ? 1 : 0, shape.length));
      int length = Math.toIntExact(batch.count() / (to - from));
      for (int i = from; i < to; i++) {
        slots.get(i).starts[position] = buffer.size;
        slots.get(i).shapes[position] = shape;
        ((ValueBuffer.Floats) buffer).add(batch, (long) (i - from) * length, length);
      }
    } catch (BadRow e) {
      slots.subList(from, to).forEach(slot -> slot.error = e.getMessage());
    } catch (FerruleException e) {
      if (e.index().isEmpty() || e instanceof OutOfMemoryException) {
        throw e;
      } else if (to - from == 1) {
        String reason = e.detail().orElse(e.getMessage());
        slots.get(from).error = "column \"" + input.columns().get(0).name() + "\": " + reason;
      } else {
        // One of the images is bad, or their sizes differ, so decode them one at a time.
        for (int i = from; i < to; i++) {
          decode(i, i + 1);
        }
      }
    }
  }
}
