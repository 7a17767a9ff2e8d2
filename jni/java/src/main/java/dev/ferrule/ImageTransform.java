package dev.ferrule;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Turns a batch of images into one float32 tensor. Any number of threads may use it at once. When
 * an image is bad, {@link FerruleException#index} tells which.
 */
public final class ImageTransform implements AutoCloseable {
  final Handle handle;
  private final RepeatedWork onVirtualThreads = new RepeatedWork(() -> true);

  /**
   * Makes the transform that these options describe.
   *
   * @param options the steps of the transform
   * @throws ArgumentException if an option is not valid
   * @throws NotFoundException if the mean file does not exist
   */
  public ImageTransform(ImageOptions options) {
    this(make(options));
  }

  ImageTransform(long id) {
    handle = new Handle(id, "the image transform", Native::transformRelease);
  }

  private static long make(ImageOptions options) {
    try (Handle settings = options.settings.toNative()) {
      return Native.transformNew(settings.id());
    }
  }

  /**
   * Decodes and transforms the contents of JPEG, PNG, WebP, BMP, GIF or TIFF files.
   *
   * @param files the contents of each file
   * @return a new tensor with a row for each image, which the caller closes
   * @throws ArgumentException if an image is null or damaged
   * @throws LimitException if an image has too many pixels
   * @throws CancelledException if this is a virtual thread that is already interrupted
   * @throws ClosedException if the transform is closed
   */
  public Blob apply(List<byte[]> files) {
    List<Blob> images = new ArrayList<>();
    try {
      for (byte[] file : files) {
        images.add(file == null ? null : Blob.ofBytes(DType.UINT8, file, file.length));
      }
      return apply(images.toArray(Blob[]::new));
    } finally {
      images.stream().filter(image -> image != null).forEach(Blob::close);
    }
  }

  /**
   * Transforms uint8 tensors. One of rank 1 is an image file; one of shape [height, width] or
   * [height, width, channels] is grey, RGB or RGBA pixels.
   *
   * @param images the images, which stay yours to close
   * @return a new tensor with a row for each image, which the caller closes
   * @throws ArgumentException if an image is null or damaged
   * @throws LimitException if an image has too many pixels
   * @throws CancelledException if this is a virtual thread that is already interrupted
   * @throws ClosedException if the transform is closed
   */
  public Blob apply(Blob... images) {
    List<Blob> list = Arrays.asList(images);
    Supplier<Blob> apply =
        () ->
            Request.makeFrom(
                list, "image", ids -> handle.get(id -> Native.transformApply(id, ids)));
    return VirtualThreads.beginRun()
        ? onVirtualThreads.call(this, RepeatedWork.sizeOf(list), apply)
        : apply.get();
  }

  /**
   * {@return the keys that it was made with, and their values} A byte array appears as its type and
   * shape.
   *
   * @throws ClosedException if the transform is closed
   */
  public Map<String, String> options() {
    long options = handle.get(Native::transformOptions);
    try {
      return Maps.fromReply(Native.optionsEntries(options), String.class);
    } finally {
      Native.optionsRelease(options);
    }
  }

  /** Releases the transform. */
  @Override
  public void close() {
    handle.close();
  }
}
