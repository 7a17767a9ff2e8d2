package dev.ferrule;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The inputs or the outputs of a session, with their names resolved once. */
final class Signature {
  final List<TensorSpec> specs;
  final List<String> names;

  private final Handle session;
  private final int side;
  private final Map<String, Integer> positions = new HashMap<>();

  Signature(Handle session, int side) {
    this.session = session;
    this.side = side;
    int count = session.get(id -> (int) Native.sessionSpecCount(id, side));
    specs = IntStream.range(0, count).mapToObj(at -> TensorSpec.fromNative(spec(at))).toList();
    names = specs.stream().map(TensorSpec::name).toList();
    IntStream.range(0, count).forEach(at -> positions.putIfAbsent(names.get(at), at));
  }

  /** Returns a new native spec, for the caller to release. */
  long spec(int position) {
    return session.get(id -> Native.sessionSpec(id, side, position));
  }

  /** An unknown name is passed to the core, which throws with a helpful message. */
  int position(String name) {
    Integer known = positions.get(name);
    return known != null
        ? known
        : session.get(id -> (int) Native.sessionPosition(id, side, Text.encode(name)));
  }

  /** Returns the names that a caller chose, or all the names if it passed null. */
  List<String> choose(List<String> chosen) {
    if (chosen != null && chosen.isEmpty()) {
      throw new ArgumentException("the list of outputs is empty; name some, or pass null for all");
    }
    return chosen == null ? names : List.copyOf(chosen);
  }

  /** The index of {@code name} in a result of {@link #choose}, or -1. */
  int indexIn(List<String> chosen, String name) {
    return chosen == names ? positions.getOrDefault(name, -1) : chosen.indexOf(name);
  }
}
