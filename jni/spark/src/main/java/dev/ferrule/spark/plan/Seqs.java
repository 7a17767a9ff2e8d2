package dev.ferrule.spark.plan;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import scala.collection.JavaConverters;
import scala.collection.immutable.HashMap;
import scala.collection.immutable.Seq;

/**
 * Converts between Scala's collections and Java's. Spark takes any {@code scala.collection.Seq}
 * under Scala 2.12 and only an immutable one under 2.13, so this takes any and gives the latter.
 */
@SuppressWarnings("deprecation") // The successor of JavaConverters is not in Scala 2.12.
final class Seqs {
  private Seqs() {}

  static <T> Seq<T> of(List<? extends T> items) {
    return JavaConverters.asScalaBuffer(new ArrayList<T>(items)).toList();
  }

  static <T> List<T> toList(scala.collection.Seq<? extends T> items) {
    return new ArrayList<>(JavaConverters.seqAsJavaList(items));
  }

  static <T> Seq<T> concat(scala.collection.Seq<T> first, scala.collection.Seq<T> second) {
    List<T> all = toList(first);
    all.addAll(toList(second));
    return of(all);
  }

  static <T> Iterator<T> toJava(scala.collection.Iterator<T> items) {
    return JavaConverters.asJavaIterator(items);
  }

  static <T> scala.collection.Iterator<T> toScala(Iterator<T> items) {
    return JavaConverters.asScalaIterator(items);
  }

  static <K, V> scala.collection.immutable.Map<K, V> toScala(Map<K, V> entries) {
    HashMap<K, V> map = new HashMap<>();
    for (Map.Entry<K, V> entry : entries.entrySet()) {
      map = map.updated(entry.getKey(), entry.getValue());
    }
    return map;
  }
}
