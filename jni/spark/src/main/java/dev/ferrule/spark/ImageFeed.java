package dev.ferrule.spark;

import dev.ferrule.Blob;
import dev.ferrule.FerruleException;
import dev.ferrule.ImageTransform;
import dev.ferrule.OutOfMemoryException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/** Feeds an input from a binary column of image files. */
final class ImageFeed extends Feed {
  private final ImageTransform transform;
  private final boolean isBatched;
  private final int threads;
  private final List<RowSlot> slots = new ArrayList<>();
  private final List<byte[]> files = new ArrayList<>();

  ImageFeed(Input input, int position, ImageTransform transform, boolean isBatched, int threads) {
    super(input, position, new ValueBuffer.Floats());
    this.transform = transform;
    this.isBatched = isBatched;
    this.threads = threads;
  }

  @Override
  void add(RowSlot slot, InternalRow arguments) {
    InputColumn column = input.columns().get(0);
    if (arguments.isNullAt(column.ordinal())) {
      slot.error = "column \"" + column.name() + "\" is null";
      return;
    }
    slots.add(slot);
    files.add(arguments.getBinary(column.ordinal()));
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
    files.clear();
  }

  private void decode(int from, int to) {
    try (Blob images = transform.apply(files.subList(from, to))) {
      long[] shape = images.shape();
      shape[0] = 1;
      shape = input.shapeOf(Arrays.copyOfRange(shape, isBatched ? 1 : 0, shape.length));
      int length = Math.toIntExact(images.count() / (to - from));
      for (int i = from; i < to; i++) {
        slots.get(i).starts[position] = buffer.size;
        slots.get(i).shapes[position] = shape;
        ((ValueBuffer.Floats) buffer).add(images, (long) (i - from) * length, length);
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
