package dev.ferrule;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Turns a batch of images into one float32 tensor. Any number of threads may use it at once. When
 * an image is bad, {@link FerruleException#index} tells which.
 */
public final class ImageTransform implements AutoCloseable {
  final Handle handle;

  /** Makes the transform that these options describe. */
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

  /** Decodes and transforms the contents of JPEG, PNG, WebP, BMP, GIF or TIFF files. */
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
   */
  public Blob apply(Blob... images) {
    return Request.makeFrom(
        Arrays.asList(images), "image", ids -> handle.get(id -> Native.transformApply(id, ids)));
  }

  /**
   * Returns the keys that it was made with, and their values. A byte array appears as its type and
   * shape.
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
