/** Runs trained models inside Java programs. Start at {@link dev.ferrule.Session}. */
module dev.ferrule {
  requires static org.jspecify;

  exports dev.ferrule;
}
