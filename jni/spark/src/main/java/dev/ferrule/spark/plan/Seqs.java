package dev.ferrule.spark.plan;

import java.util.ArrayList;
import java.util.List;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;

/** Converts between Scala's sequences and Java's lists. */
final class Seqs {
  private Seqs() {}

  static <T> Seq<T> of(List<? extends T> items) {
    return CollectionConverters.asScala(new ArrayList<T>(items)).toList();
  }

  static <T> List<T> toList(Seq<? extends T> items) {
    return new ArrayList<>(CollectionConverters.asJava(items));
  }

  static <T> Seq<T> concat(Seq<T> first, Seq<T> second) {
    List<T> all = toList(first);
    all.addAll(toList(second));
    return of(all);
  }
}
