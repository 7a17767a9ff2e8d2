/**
 * Runs trained models. A {@link dev.ferrule.Session} is a loaded model, a {@link dev.ferrule.Blob}
 * is a value, and a {@link dev.ferrule.TensorSpec} describes an input or output.
 *
 * <p>Whatever holds native memory is {@link AutoCloseable}. {@code close()} may be called twice and
 * from any thread, later use throws {@link dev.ferrule.ClosedException}, and what is never closed
 * is freed after it becomes unreachable. Failures are unchecked and derive from {@link
 * dev.ferrule.FerruleException}. Arguments may be null only where a method says so.
 */
package dev.ferrule;
