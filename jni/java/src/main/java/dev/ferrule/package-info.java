/**
 * Runs trained models. A {@link dev.ferrule.Session} is a loaded model, a {@link dev.ferrule.Blob}
 * is a value, and a {@link dev.ferrule.TensorSpec} describes an input or output.
 *
 * <p>Whatever holds native memory is {@link AutoCloseable}. {@code close()} may be called twice and
 * from any thread, later use throws {@link dev.ferrule.ClosedException}, and what is never closed
 * is freed after it becomes unreachable. Failures are unchecked and derive from {@link
 * dev.ferrule.FerruleException}.
 *
 * <p>An argument or a result may be null only where it is marked {@code @Nullable}. Each method
 * lists the failures to expect from it. Besides those, any method that reaches native code may
 * throw {@link dev.ferrule.OutOfMemoryException} or {@link dev.ferrule.InternalException}, and the
 * first throws {@link dev.ferrule.IoException} or {@link dev.ferrule.UnsupportedException} if the
 * native library cannot be extracted or loaded.
 */
@NullMarked
package dev.ferrule;

import org.jspecify.annotations.NullMarked;
