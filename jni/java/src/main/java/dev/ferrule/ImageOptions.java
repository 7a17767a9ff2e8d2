package dev.ferrule;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.Map;

/**
 * What an {@link ImageTransform} does, in this order: resize, crop, mirror, subtract the mean,
 * scale, and divide by the deviation. It is plain data that holds no native memory, and the core
 * checks it when it is used.
 */
public final class ImageOptions implements Serializable {
  private static final long serialVersionUID = 1;

  /**
   * How to resize. {@code LINEAR} is OpenCV's default; {@code BILINEAR} and {@code BICUBIC}
   * antialias as Pillow does.
   */
  public enum Filter {
    NEAREST,
    LINEAR,
    BILINEAR,
    BICUBIC
  }

  /** A library whose resize, crop and units a transform follows. */
  public enum Recipe {
    TORCHVISION,
    TRANSFORMERS,
    OPENCV
  }

  /** The channels of the result. */
  public enum Color {
    RGB,
    BGR,
    GRAY
  }

  /** The order of the result's axes. */
  public enum Layout {
    NCHW,
    NHWC
  }

  /** The keys that were set. */
  final Settings settings;

  /** Makes options with every key at its default. */
  public ImageOptions() {
    settings = new Settings(Settings.IMAGE);
  }

  /** Makes a copy. */
  public ImageOptions(ImageOptions other) {
    settings = other.settings.copy();
  }

  /**
   * Sets any key of the option table. A collection or an array is a list, a {@link Blob} is copied,
   * a {@code byte[]} is the contents of a file, and anything else is taken as text.
   */
  public ImageOptions set(String key, Object value) {
    settings.set(key, value);
    return this;
  }

  /**
   * Returns the keys that were set, with their values as text. A blob or a byte array appears as
   * its type and shape.
   */
  public Map<String, String> toMap() {
    return settings.toMap();
  }

  /**
   * Sets whether {@link Session#inputTransform} starts from the model's own transform, as it does
   * by default. With false it starts from what the input's spec implies.
   */
  public ImageOptions inherit(boolean on) {
    return set("inherit", on);
  }

  /**
   * Follows the library that the model was trained with. With torchvision and Transformers, pixels
   * are scaled to the range 0 to 1 before the mean is subtracted. With OpenCV, they are BGR.
   */
  public ImageOptions like(Recipe recipe) {
    return set("like", recipe);
  }

  /** Resizes to this width, with {@link #height}. */
  public ImageOptions width(int pixels) {
    return set("width", pixels);
  }

  /** Resizes to this height, with {@link #width}. */
  public ImageOptions height(int pixels) {
    return set("height", pixels);
  }

  /** Resizes so that the shorter side has this length, keeping the proportions. */
  public ImageOptions shorterSide(int pixels) {
    return set("shorter_side", pixels);
  }

  /** Sets the resize filter. */
  public ImageOptions filter(Filter filter) {
    return set("filter", filter);
  }

  /** Crops to this width, around the centre. */
  public ImageOptions cropWidth(int pixels) {
    return set("crop_width", pixels);
  }

  /** Crops to this height, around the centre. */
  public ImageOptions cropHeight(int pixels) {
    return set("crop_height", pixels);
  }

  /** Swaps left and right. */
  public ImageOptions mirror(boolean on) {
    return set("mirror", on);
  }

  /** Sets the channels of the result. */
  public ImageOptions color(Color color) {
    return set("color", color);
  }

  /** Subtracts one number, or one for each channel, in the units of {@link #like}. */
  public ImageOptions mean(double... values) {
    return set("mean", values);
  }

  /** Subtracts a Caffe mean image. */
  public ImageOptions meanFile(Path path) {
    return set("mean_file", path);
  }

  /** Subtracts the Caffe mean image with these contents. */
  public ImageOptions meanFile(byte[] contents) {
    return set("mean_file", contents);
  }

  /** Multiplies each value after the mean is subtracted. */
  public ImageOptions scale(double factor) {
    return set("scale", factor);
  }

  /** Divides each value last, by one number or one for each channel. */
  public ImageOptions deviation(double... values) {
    return set("deviation", values);
  }

  /** Sets the order of the result's axes. */
  public ImageOptions layout(Layout layout) {
    return set("layout", layout);
  }

  /** Refuses an image with more pixels than this, before decoding it. */
  public ImageOptions maxPixels(long pixels) {
    return set("max_pixels", pixels);
  }

  /** Sets how many threads work on a batch. 0 means one for each usable CPU. */
  public ImageOptions threads(int count) {
    return set("threads", count);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof ImageOptions that && settings.equals(that.settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  @Override
  public String toString() {
    return "ImageOptions" + toMap();
  }
}
