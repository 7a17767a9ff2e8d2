package dev.ferrule;

import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A failure of Ferrule. The subclass tells the kind, and the message what to fix. The wording of
 * messages may change, so a program should branch on the subclass and on the methods here.
 */
public abstract class FerruleException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. */
  private final Status status;

  /** The position of the image or row at fault, or -1. */
  private int index = -1;

  /** The name of the input at fault, or null. */
  private String input;

  /** The name of the output at fault, or null. */
  private String output;

  /** The path of the file at fault, or null. */
  private String file;

  /** The key of the option at fault, or null. */
  private String option;

  /** The name of the column at fault, or null. */
  private String column;

  /** The message without the position of the image or row, or null. */
  private String detail;

  FerruleException(Status status, String message) {
    super(message);
    this.status = status;
  }

  /** {@return the kind of failure} */
  public final Status status() {
    return status;
  }

  /** {@return the position of the image, or of the {@link Table}'s row, that is at fault} */
  public final OptionalInt index() {
    return index < 0 ? OptionalInt.empty() : OptionalInt.of(index);
  }

  /** {@return the name of the input at fault, if there is one} */
  public final Optional<String> input() {
    return nonEmpty(input);
  }

  /** {@return the name of the output at fault, if there is one} */
  public final Optional<String> output() {
    return nonEmpty(output);
  }

  /** {@return the name of the {@link Table}'s column at fault, or of one that it lacks} */
  public final Optional<String> column() {
    return nonEmpty(column);
  }

  /** {@return the file at fault, such as a missing file of weights, if there is one} */
  public final Optional<Path> file() {
    return nonEmpty(file).map(Text::toPath);
  }

  /** {@return the key of the option at fault, or of the one that would supply what is missing} */
  public final Optional<String> option() {
    return nonEmpty(option);
  }

  /** {@return the message without the position, for a failure with an {@link #index}} */
  public final Optional<String> detail() {
    return nonEmpty(detail);
  }

  final FerruleException withIndex(int index, String detail) {
    this.index = index;
    this.detail = detail;
    return this;
  }

  final FerruleException withInput(String input) {
    this.input = input;
    return this;
  }

  final FerruleException withOutput(String output) {
    this.output = output;
    return this;
  }

  final FerruleException withColumn(String column) {
    this.column = column;
    return this;
  }

  final FerruleException withFile(String file) {
    this.file = file;
    return this;
  }

  final FerruleException withOption(String option) {
    this.option = option;
    return this;
  }

  final FerruleException causedBy(Throwable cause) {
    initCause(cause);
    return this;
  }

  private static Optional<String> nonEmpty(String field) {
    return Optional.ofNullable(field).filter(text -> !text.isEmpty());
  }
}
