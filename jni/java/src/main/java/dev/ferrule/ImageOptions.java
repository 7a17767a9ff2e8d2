package dev.ferrule;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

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
    /** The nearest pixel. */
    NEAREST,
    /** Linear interpolation, without antialiasing. */
    LINEAR,
    /** Linear interpolation, with antialiasing. */
    BILINEAR,
    /** Cubic interpolation, with antialiasing. */
    BICUBIC
  }

  /** A library whose resize, crop and units a transform follows. */
  public enum Recipe {
    /** The transforms of torchvision. */
    TORCHVISION,
    /** The image processors of Hugging Face Transformers. */
    TRANSFORMERS,
    /** The functions of OpenCV. */
    OPENCV
  }

  /** The channels of the result. */
  public enum Color {
    /** Red, green and blue. */
    RGB,
    /** Blue, green and red. */
    BGR,
    /** One channel of brightness. */
    GRAY
  }

  /** The order of the result's axes. */
  public enum Layout {
    /** Batch, channels, height and width. */
    NCHW,
    /** Batch, height, width and channels. */
    NHWC
  }

  /** The keys that were set. */
  final Settings settings;

  /** Makes options with every key at its default. */
  public ImageOptions() {
    settings = new Settings(Settings.IMAGE);
  }

  /**
   * Makes a copy.
   *
   * @param other the options to copy
   */
  public ImageOptions(ImageOptions other) {
    settings = other.settings.copy();
  }

  /**
   * Sets any key of the option table. A collection or an array is a list, a {@link Blob} is copied,
   * a {@code byte[]} is the contents of a file, and anything else is taken as text.
   *
   * @param key the key
   * @param value its value
   * @return these options
   * @throws ArgumentException if the value is null
   */
  public ImageOptions set(String key, Object value) {
    settings.set(key, value);
    return this;
  }

  /**
   * {@return the keys that were set, with their values as text} A blob or a byte array appears as
   * its type and shape.
   */
  public Map<String, String> toMap() {
    return settings.toMap();
  }

  /**
   * Sets whether {@link Session#inputTransform} starts from the model's own transform, as it does
   * by default. With false it starts from what the input's spec implies.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public ImageOptions inherit(boolean on) {
    return set("inherit", on);
  }

  /**
   * Follows the library that the model was trained with. With torchvision and Transformers, pixels
   * are scaled to the range 0 to 1 before the mean is subtracted. With OpenCV, they are BGR.
   *
   * @param recipe the library
   * @return these options
   */
  public ImageOptions like(Recipe recipe) {
    return set("like", recipe);
  }

  /**
   * Resizes to this width, with {@link #height}.
   *
   * @param pixels the length in pixels
   * @return these options
   */
  public ImageOptions width(int pixels) {
    return set("width", pixels);
  }

  /**
   * Resizes to this height, with {@link #width}.
   *
   * @param pixels the length in pixels
   * @return these options
   */
  public ImageOptions height(int pixels) {
    return set("height", pixels);
  }

  /**
   * Resizes so that the shorter side has this length, keeping the proportions.
   *
   * @param pixels the length in pixels
   * @return these options
   */
  public ImageOptions shorterSide(int pixels) {
    return set("shorter_side", pixels);
  }

  /**
   * Sets the resize filter.
   *
   * @param filter the filter
   * @return these options
   */
  public ImageOptions filter(Filter filter) {
    return set("filter", filter);
  }

  /**
   * Crops to this width, around the centre.
   *
   * @param pixels the length in pixels
   * @return these options
   */
  public ImageOptions cropWidth(int pixels) {
    return set("crop_width", pixels);
  }

  /**
   * Crops to this height, around the centre.
   *
   * @param pixels the length in pixels
   * @return these options
   */
  public ImageOptions cropHeight(int pixels) {
    return set("crop_height", pixels);
  }

  /**
   * Swaps left and right.
   *
   * @param on whether to turn this on
   * @return these options
   */
  public ImageOptions mirror(boolean on) {
    return set("mirror", on);
  }

  /**
   * Sets the channels of the result.
   *
   * @param color the channels
   * @return these options
   */
  public ImageOptions color(Color color) {
    return set("color", color);
  }

  /**
   * Subtracts one number, or one for each channel, in the units of {@link #like}.
   *
   * @param values one number, or one for each channel
   * @return these options
   */
  public ImageOptions mean(double... values) {
    return set("mean", values);
  }

  /**
   * Subtracts a Caffe mean image.
   *
   * @param path the {@code .binaryproto} file
   * @return these options
   */
  public ImageOptions meanFile(Path path) {
    return set("mean_file", path);
  }

  /**
   * Subtracts the Caffe mean image with these contents.
   *
   * @param contents the bytes of a {@code .binaryproto} file
   * @return these options
   */
  public ImageOptions meanFile(byte[] contents) {
    return set("mean_file", contents);
  }

  /**
   * Multiplies each value after the mean is subtracted.
   *
   * @param factor the factor
   * @return these options
   */
  public ImageOptions scale(double factor) {
    return set("scale", factor);
  }

  /**
   * Divides each value last, by one number or one for each channel.
   *
   * @param values one number, or one for each channel
   * @return these options
   */
  public ImageOptions deviation(double... values) {
    return set("deviation", values);
  }

  /**
   * Sets the order of the result's axes.
   *
   * @param layout the order
   * @return these options
   */
  public ImageOptions layout(Layout layout) {
    return set("layout", layout);
  }

  /**
   * Refuses an image with more pixels than this, before decoding it.
   *
   * @param pixels the most pixels, as width times height
   * @return these options
   */
  public ImageOptions maxPixels(long pixels) {
    return set("max_pixels", pixels);
  }

  /**
   * Sets how many threads work on a batch. 0 means one for each usable CPU.
   *
   * @param count the number of threads
   * @return these options
   */
  public ImageOptions threads(int count) {
    return set("threads", count);
  }

  @Override
  public boolean equals(@Nullable Object other) {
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
