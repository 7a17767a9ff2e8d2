package dev.ferrule;

/** A snapshot of native memory use, for monitoring and for leak tests. */
public final class Counters {
  private final long[] counts;

  Counters(long[] counts) {
    this.counts = counts;
  }

  /** {@return the number of native objects that are not yet freed} A small tensor may need none. */
  public long liveHandles() {
    return counts[0];
  }

  /** {@return the native bytes that blobs own or wrap} */
  public long liveBytes() {
    return counts[1];
  }

  /** {@return the bytes in the arena's large blocks that blobs, weights and runs use} */
  public long arenaUsedBytes() {
    return counts[2];
  }

  /** {@return the bytes that the arena keeps for reuse, which {@link Ferrule#trim} gives back} */
  public long arenaIdleBytes() {
    return counts[3];
  }

  @Override
  public String toString() {
    return "Counters[liveHandles=%d, liveBytes=%d, arenaUsedBytes=%d, arenaIdleBytes=%d]"
        .formatted(liveHandles(), liveBytes(), arenaUsedBytes(), arenaIdleBytes());
  }
}
