package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sequences, maps, optionals and sparse tensors, in this process and in a worker. */
class CompositeTest extends FerruleTest {
  private static final float[][] IRISES = {{5.1f, 3.5f, 1.4f, 0.2f}, {6.3f, 3.3f, 6, 2.5f}};
  private static final List<String> SPECIES = List.of("setosa", "versicolor", "virginica");

  private Blob of(Object value) {
    return closing(Blob.of(value));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void sequencesGoInAndComeOutEvenWhenEmpty(boolean isolated) {
    Session session = open("sequence", oneThread().isolated(isolated));
    Blob items = closing(Blob.sequence(List.of(of(new float[] {1}), of(new float[] {2, 3}))));
    Outputs outputs = closing(session.run(Map.of("items", items)));
    assertEquals(2, outputs.get("count").getLong());
    List<Blob> same = outputs.get("same").parts();
    same.forEach(this::closing);
    outputs.close();
    assertArrayEquals(new float[] {2, 3}, same.get(1).toFloatArray());

    Blob none =
        closing(session.run(Map.of("items", closing(Blob.sequence(List.of()))))).get("same");
    assertEquals(Kind.SEQUENCE, none.kind());
    assertEquals(List.of(), none.parts());
  }

  @Test
  void aNullOrClosedElementIsNamed() {
    Blob closed = row(1);
    closed.close();
    fails(ArgumentException.class, () -> Blob.sequence(Arrays.asList(row(1), null)), "element 1");
    fails(ClosedException.class, () -> Blob.sequence(List.of(row(1), row(2), closed)), "element 2");
    fails(ArgumentException.class, () -> Blob.map(Collections.singletonMap("k", null)), "k=null");
    fails(
        ArgumentException.class,
        () -> Blob.map(new TreeMap<>(Map.of("a", 1f, "b", 2L))),
        "b",
        "Float");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anOptionalIsItsValueOrAbsent(boolean isolated) {
    Session session = open("optional", oneThread().isolated(isolated));
    Outputs some = closing(session.run(Map.of("x", of(new float[] {4}))));
    assertTrue(some.get("present").toBooleanArray()[0]);
    assertArrayEquals(new float[] {4}, some.get("y").toFloatArray());
    Outputs none = closing(session.run(Map.of("x", closing(Blob.absent()))));
    assertFalse(none.get("present").toBooleanArray()[0]);
    assertEquals(Kind.OPTIONAL, none.get("y").kind());
    fails(ArgumentException.class, none.get("y")::toFloatArray);
  }

  @Test
  void mapsGoIn() {
    Blob named = closing(Blob.map(Map.of("c", 3f, "a", 1f)));
    assertArrayEquals(new float[] {1, 0, 3}, floats(open("map").run(Map.of("scores", named))));
    assertEquals(Map.of("c", 3.0, "a", 1.0), named.toMap(String.class, Double.class));
    Blob numbered = closing(Blob.map(Map.of(2, 5f)));
    assertArrayEquals(
        new float[] {0, 5, 0}, floats(open("map_int64").run(Map.of("scores", numbered))));
  }

  @Test
  void mapsWithDifferentKeysAreReadOneByOne() {
    List<Map<Long, String>> maps = List.of(Map.of(1L, "a"), Map.of(2L, "b", 3L, "c"));
    Blob sequence =
        closing(Blob.sequence(maps.stream().map(map -> closing(Blob.map(map))).toList()));
    assertEquals(maps, sequence.toMaps(Long.class, String.class));
    assertEquals(List.of(), closing(Blob.sequence(List.of())).toMaps(Long.class, String.class));
  }

  @Test
  void sparseInputsRunInBothForms() {
    Blob values = of(new float[] {1, 2});
    Blob coo = closing(Blob.sparseCoo(values, of(new long[][] {{0, 1}, {2, 3}}), 3, 4));
    Blob csr =
        closing(Blob.sparseCsr(values, of(new long[] {1, 3}), of(new long[] {0, 1, 1, 2}), 3, 4));
    for (Blob x : List.of(coo, csr)) {
      assertEquals("sparse float32[3, 4]", x.toString());
      assertArrayEquals(new float[] {3, 4, 0, 0, 14, 16}, run(open("sparse"), x).toFloatArray());
    }
    assertEquals(3, csr.parts().stream().map(this::closing).toList().size());
  }

  @Test
  void denseMapsGivesTheScoresOfZipMapWithLabelsOnTheSpec() {
    Outputs zipped = closing(open("zipmap").run(Map.of("x", of(IRISES))));
    assertArrayEquals(new String[] {"setosa", "virginica"}, zipped.get(0).toStringArray());
    List<Map<String, Float>> maps = zipped.get(1).toMaps(String.class, Float.class);
    Session dense = open("zipmap", oneThread().denseMaps(true));
    assertEquals(SPECIES, dense.outputs().get(1).labels());
    float[][] scores = closing(dense.run(Map.of("x", of(IRISES)))).get(1).toArray(float[][].class);
    for (int row = 0; row < 2; row++) {
      float[] own = scores[row];
      assertEquals(
          Map.of("setosa", own[0], "versicolor", own[1], "virginica", own[2]), maps.get(row));
    }
    assertEquals(
        List.of(0L, 1L), open("logistic", oneThread().denseMaps(true)).outputs().get(1).labels());
  }
}
