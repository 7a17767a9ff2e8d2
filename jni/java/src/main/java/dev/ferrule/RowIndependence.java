package dev.ferrule;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Whether a model gives each row the same result alone as in a batch, so that its rows may be
 * batched. See {@link Session#rowIndependence()}.
 */
public final class RowIndependence {
  /** The answer. Only {@code YES} makes batching safe. */
  public enum Answer {
    /** Ferrule cannot tell. */
    UNKNOWN,
    /** Each row's result depends on that row alone. */
    YES,
    /** A row's result can depend on the other rows of its batch. */
    NO
  }

  private final Answer answer;
  private final String reason;

  /** {@code reply} is one byte, the C ABI's number of the answer, and then the reason. */
  RowIndependence(byte[] reply) {
    answer = Answer.values()[reply[0]];
    reason = Text.decode(reply).substring(1);
  }

  /** {@return the answer} */
  public Answer answer() {
    return answer;
  }

  /**
   * {@return why the answer is {@code NO} or {@code UNKNOWN}, for people} Empty for {@code YES}.
   */
  public String reason() {
    return reason;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof RowIndependence that
        && answer == that.answer
        && reason.equals(that.reason);
  }

  @Override
  public int hashCode() {
    return Objects.hash(answer, reason);
  }

  @Override
  public String toString() {
    return reason.isEmpty() ? answer.name() : answer + ": " + reason;
  }
}
