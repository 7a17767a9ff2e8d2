package dev.ferrule;

/** Exists only in a library that was built with the {@code fault-injection} feature. */
final class Faults {
  private Faults() {}

  /**
   * Makes this thread's next call panic: 1 on entry, 2 while it holds a handle, 3 after its work.
   * With 4 this call itself panics, in the JNI layer.
   */
  static native void panicAt(int stage);
}
