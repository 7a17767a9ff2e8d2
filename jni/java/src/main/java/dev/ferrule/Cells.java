package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Encodes rows as the columns of cells that {@code table.rs} reads. */
final class Cells {
  // The values of FERRULE_CELL_NULL and so on.
  static final int NULL = 0;
  static final int BOOL = 1;
  static final int INTEGER = 2;
  static final int FLOAT = 3;
  static final int TEXT = 4;
  static final int LIST = 5;
  static final int OTHER = 6;

  private static final int MAX_DEPTH = 32;

  private Cells() {}

  static MessageWriter encode(Map<String, ?> row) {
    MessageWriter message = new MessageWriter(16 + 48 * row.size());
    message.word(1);
    for (Map.Entry<String, ?> column : row.entrySet()) {
      name(message, column.getKey());
      cell(message, column.getValue(), 0);
    }
    return message;
  }

  static MessageWriter encode(List<? extends Map<String, ?>> list) {
    Map<?, ?>[] rows = list.toArray(new Map<?, ?>[0]);
    Set<String> names = new LinkedHashSet<>();
    list.forEach(row -> names.addAll(Objects.requireNonNull(row, "a row is null").keySet()));
    MessageWriter message = new MessageWriter(1024);
    message.word(rows.length);
    for (String name : names) {
      name(message, name);
      for (Map<?, ?> row : rows) {
        cell(message, row.get(name), 0);
      }
    }
    return message;
  }

  private static void name(MessageWriter message, String name) {
    byte[] bytes = Text.encode(Objects.requireNonNull(name, "a column's name is null"));
    bytes(message, TEXT, bytes);
    if (bytes.length % 8 == 0) {
      // The padding of any other name ends it with a NUL.
      message.word(0);
    }
  }

  private static void cell(MessageWriter message, Object value, int depth) {
    if (value instanceof Double || value instanceof Float) {
      number(message, ((Number) value).doubleValue());
    } else if (value instanceof String text) {
      bytes(message, TEXT, text.getBytes(UTF_8));
    } else if (value instanceof Integer
        || value instanceof Long
        || value instanceof Short
        || value instanceof Byte) {
      message.word(INTEGER);
      message.word(((Number) value).longValue());
    } else if (value == null) {
      message.word(NULL);
    } else if (value instanceof Boolean flag) {
      message.word(BOOL);
      message.word(flag ? 1 : 0);
    } else {
      rareCell(message, value, depth);
    }
  }

  private static void rareCell(MessageWriter message, Object value, int depth) {
    if (value instanceof CharSequence
        || value instanceof Character
        || value instanceof BigDecimal
        || value instanceof BigInteger) {
      // The core parses the digits of a number, and so rounds once at most.
      cell(message, value.toString(), depth);
    } else if (value instanceof Number number) {
      number(message, number.doubleValue());
    } else if (value instanceof Enum<?> constant) {
      cell(message, constant.name(), depth);
    } else if (value instanceof byte[] bytes) {
      bytes(message, TEXT, bytes);
    } else if (value instanceof Collection<?> items) {
      list(message, items.toArray(), depth);
    } else if (value.getClass().isArray()) {
      list(message, value, depth);
    } else {
      bytes(message, OTHER, ("a " + value.getClass().getName()).getBytes(UTF_8));
    }
  }

  private static void list(MessageWriter message, Object array, int depth) {
    if (depth == MAX_DEPTH) {
      throw new LimitException("lists nest more than " + MAX_DEPTH + " deep");
    }
    int length = Array.getLength(array);
    message.word((long) length << 8 | LIST);
    for (int i = 0; i < length; i++) {
      if (array instanceof float[] floats) {
        number(message, floats[i]);
      } else if (array instanceof double[] doubles) {
        number(message, doubles[i]);
      } else {
        cell(message, Array.get(array, i), depth + 1);
      }
    }
  }

  private static void number(MessageWriter message, double value) {
    message.word(FLOAT);
    message.word(Double.doubleToRawLongBits(value));
  }

  private static void bytes(MessageWriter message, int kind, byte[] bytes) {
    message.word((long) bytes.length << 8 | kind);
    message.bytes(bytes, 0, bytes.length);
  }
}
