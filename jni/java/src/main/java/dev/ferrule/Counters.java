package dev.ferrule;

/** A snapshot of native memory use, for monitoring and for leak tests. */
public final class Counters {
  private final long[] counts;

  Counters(long[] counts) {
    this.counts = counts;
  }

  /** Returns the number of native objects that are not yet freed. A small tensor may need none. */
  public long liveHandles() {
    return counts[0];
  }

  /** Returns the native bytes that blobs own or wrap. */
  public long liveBytes() {
    return counts[1];
  }

  /** Returns the bytes in the arena's large blocks that blobs, weights and runs use. */
  public long arenaUsedBytes() {
    return counts[2];
  }

  /** Returns the bytes that the arena keeps for reuse, which {@link Ferrule#trim} gives back. */
  public long arenaIdleBytes() {
    return counts[3];
  }

  @Override
  public String toString() {
    return "Counters[liveHandles=%d, liveBytes=%d, arenaUsedBytes=%d, arenaIdleBytes=%d]"
        .formatted(liveHandles(), liveBytes(), arenaUsedBytes(), arenaIdleBytes());
  }
}
