/** Runs trained models inside Java programs. Start at {@link dev.ferrule.Session}. */
module dev.ferrule {
  exports dev.ferrule;
}
