package dev.ferrule;

import java.io.Serializable;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What {@link Ferrule#pack} writes beside the model. It is plain data that holds no native memory,
 * and the core checks it when it is used.
 */
public final class PackageOptions implements Serializable {
  private static final long serialVersionUID = 1;

  /** The keys that were set. */
  final Settings settings;

  /** Makes options with every key at its default. */
  public PackageOptions() {
    settings = new Settings(Settings.PACKAGE);
  }

  /**
   * Makes a copy.
   *
   * @param other the options to copy
   */
  public PackageOptions(PackageOptions other) {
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
  public PackageOptions set(String key, Object value) {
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
   * Sets the package's name.
   *
   * @param name the name
   * @return these options
   */
  public PackageOptions name(String name) {
    return set("name", name);
  }

  /**
   * Gives an input or output another name.
   *
   * @param name its name in the model
   * @param friendlier its name in the package
   * @return these options
   */
  public PackageOptions rename(String name, String friendlier) {
    return set("rename." + name, friendlier);
  }

  /**
   * Narrows the dims of an input or output. {@code name} is its name in the package.
   *
   * @param name the input or output
   * @param dims a dim for each axis
   * @return these options
   */
  public PackageOptions dims(String name, Dimension... dims) {
    return set("dims." + name, dims);
  }

  /**
   * Adds an input of a test case, for {@link Session#check}.
   *
   * @param testCase the name of the case
   * @param name the input's name
   * @param value the tensor, which is copied
   * @return these options
   * @throws ClosedException if the tensor is closed
   */
  public PackageOptions testInput(String testCase, String name, Blob value) {
    return set("test_input." + testCase + "." + name, value);
  }

  /**
   * Adds a test case that is one row of a table. Each cell is stored as text, and null as empty.
   *
   * @param testCase the name of the case
   * @param row the cells by column
   * @return these options
   */
  public PackageOptions testRow(String testCase, Map<String, ?> row) {
    row.forEach(
        (column, cell) -> set("test_row." + testCase + "." + column, Objects.toString(cell, "")));
    return this;
  }

  /**
   * Adds an expected output. A case with none records what the model gives when it is packed.
   *
   * @param testCase the name of the case
   * @param name the output's name
   * @param value the tensor, which is copied
   * @return these options
   * @throws ClosedException if the tensor is closed
   */
  public PackageOptions testOutput(String testCase, String name, Blob value) {
    return set("test_output." + testCase + "." + name, value);
  }

  /**
   * Lets a float in the self-check differ by {@code tolerance * (1 + abs(expected))}.
   *
   * @param tolerance the tolerance, which is not negative
   * @return these options
   */
  public PackageOptions tolerance(double tolerance) {
    return set("tolerance", tolerance);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof PackageOptions that && settings.equals(that.settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  @Override
  public String toString() {
    return "PackageOptions" + toMap();
  }
}
