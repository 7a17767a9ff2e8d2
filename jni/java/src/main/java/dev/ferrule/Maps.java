package dev.ferrule;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Copies between blobs and Java's maps and boxed values. */
final class Maps {
  private static final Map<Class<?>, Class<?>> UNBOXED =
      Map.of(
          Float.class, float.class,
          Double.class, double.class,
          Long.class, long.class,
          Integer.class, int.class,
          Short.class, short.class,
          Byte.class, byte.class,
          Boolean.class, boolean.class,
          String.class, String.class);

  private Maps() {}

  static Blob scalar(Object value) {
    Object array = Array.newInstance(unboxed(value.getClass()), 1);
    Array.set(array, 0, value);
    return NestedArrays.ofFlat(array);
  }

  static Blob toBlob(Map<?, ?> map) {
    List<Object> keys = new ArrayList<>();
    List<Object> values = new ArrayList<>();
    map.forEach(
        (key, value) -> {
          if (key == null || value == null) {
            throw new ArgumentException("the map's entry " + key + "=" + value + " has a null");
          }
          keys.add(key instanceof Integer small ? (Object) small.longValue() : key);
          values.add(value);
        });
    if (keys.isEmpty()) {
      throw new ArgumentException("an empty map has no dtypes; use Blob.map(keys, values)");
    }
    try (Blob keyColumn = column(keys, keys, "key");
        Blob valueColumn = column(values, keys, "the value of")) {
      return Blob.map(keyColumn, valueColumn);
    }
  }

  static <K, V> Map<K, V> toMap(Blob blob, Class<K> keyType, Class<V> valueType) {
    if (blob.kind() != Kind.MAP) {
      throw new ArgumentException("the blob is " + blob + ", not a map");
    }
    return rows(blob.parts(), 1, keyType, valueType).get(0);
  }

  static <K, V> List<Map<K, V>> toMaps(Blob blob, Class<K> keyType, Class<V> valueType) {
    if (blob.kind() != Kind.SEQUENCE) {
      throw new ArgumentException("the blob is " + blob + ", not a sequence of maps");
    }
    byte[] table;
    try {
      table = blob.handle().get(Native::blobTable);
    } catch (UnsupportedException notATable) {
      List<Blob> maps = blob.parts();
      try {
        return maps.stream().map(map -> toMap(map, keyType, valueType)).toList();
      } finally {
        maps.forEach(Blob::close);
      }
    }
    return rows(List.of(Reply.blobs(table, 2)), (int) blob.count(), keyType, valueType);
  }

  /** Reads and closes the one blob in a reply, a map with string keys. */
  static <V> Map<String, V> fromReply(byte[] reply, Class<V> valueType) {
    try (Blob blob = Reply.blob(reply)) {
      return toMap(blob, String.class, valueType);
    }
  }

  /** Returns a tensor's elements as {@code type}, which is a boxed primitive or {@code String}. */
  static <T> List<T> boxed(Blob blob, Class<T> type) {
    Class<?> element = unboxed(type);
    Object[] boxes;
    if (element == String.class) {
      boxes = blob.toStringArray();
    } else {
      boxes = new Object[blob.info.arrayLength(blob.count())];
      Object array = Array.newInstance(element, boxes.length);
      blob.read(array);
      // Array.get is slow, so floats, which is what a classifier's scores are, bypass it.
      Arrays.setAll(boxes, i -> array instanceof float[] floats ? floats[i] : Array.get(array, i));
    }
    return Arrays.stream(boxes).map(type::cast).toList();
  }

  /**
   * Makes {@code count} maps from a tensor of keys and a tensor with a row of values for each map.
   * Closes both tensors.
   */
  private static <K, V> List<Map<K, V>> rows(
      List<Blob> columns, int count, Class<K> keyType, Class<V> valueType) {
    try (Blob keyColumn = columns.get(0);
        Blob valueColumn = columns.get(1)) {
      List<K> keys = boxed(keyColumn, keyType);
      List<V> values = boxed(valueColumn, valueType);
      List<Map<K, V>> maps = new ArrayList<>(count);
      for (int row = 0; row < count; row++) {
        Map<K, V> map = new LinkedHashMap<>(keys.size() * 4 / 3 + 1);
        for (int i = 0; i < keys.size(); i++) {
          map.put(keys.get(i), values.get(row * keys.size() + i));
        }
        maps.add(Collections.unmodifiableMap(map));
      }
      return Collections.unmodifiableList(maps);
    }
  }

  private static Blob column(List<Object> items, List<Object> keys, String role) {
    Class<?> type = items.get(0).getClass();
    Object array = Array.newInstance(unboxed(type), items.size());
    for (int i = 0; i < items.size(); i++) {
      if (!type.isInstance(items.get(i))) {
        throw new ArgumentException(
            "%s %s is not a %s, as the first is"
                .formatted(role, keys.get(i), type.getSimpleName()));
      }
      Array.set(array, i, items.get(i));
    }
    return NestedArrays.ofFlat(array, items.size());
  }

  private static Class<?> unboxed(Class<?> type) {
    Class<?> element = UNBOXED.get(type);
    if (element == null) {
      throw new ArgumentException(
          "a tensor holds Float, Double, Long, Integer, Short, Byte, Boolean or String values, not "
              + type.getName());
    }
    return element;
  }
}
