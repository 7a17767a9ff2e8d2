package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.util.Text;
import org.junit.jupiter.api.Test;

class TableTest extends FerruleTest {
  private static final float NAN = Float.NaN;

  enum Port {
    Queenstown
  }

  private float[] y(Outputs outputs) {
    return closing(outputs).get("y").toFloatArray();
  }

  private Session features(SessionOptions options) {
    return closing(Session.open(model("features"), options));
  }

  @Test
  void rowsGiveWhatScikitLearnGives() throws IOException {
    Session session = closing(Session.open(model("passengers")));
    List<Map<String, Object>> rows = new ArrayList<>();
    for (String line : Files.readAllLines(MODELS.resolve("passengers.csv")).subList(1, 201)) {
      String[] cells = line.split(",");
      Map<String, Object> row = new HashMap<>();
      row.put("age", cells[0].isEmpty() ? null : Float.valueOf(cells[0]));
      row.put("fare paid", new BigDecimal(cells[1]));
      row.put("siblings", Short.valueOf(cells[2]));
      row.put("port", cells[3]);
      row.put("expected", Double.valueOf(cells[4]));
      row.put("boarded", Instant.EPOCH);
      rows.add(row);
    }
    float[] together = closing(session.runRows(rows)).get("probabilities").toFloatArray();
    for (int i = 0; i < rows.size(); i++) {
      double expected = (Double) rows.get(i).get("expected");
      assertEquals(expected, together[2 * i + 1], 1e-5);
      try (Outputs alone = session.runRow(rows.get(i))) {
        assertEquals(expected, alone.get("probabilities").toFloatArray()[1], 1e-5);
      }
    }
    Table table = Table.ofRows(rows);
    List<String> chosen = List.of("probabilities");
    Outputs timed = closing(session.run(table, chosen, null, Duration.ofMinutes(1)));
    assertEquals(chosen, timed.names());
    assertArrayEquals(together, timed.get("probabilities").toFloatArray());
    Outputs queued = closing(session.submit(table).join());
    assertArrayEquals(together, queued.get("probabilities").toFloatArray());
  }

  @Test
  void categoriesAndNullsFollowTheModelAndTheOptions() {
    List<Map<String, ?>> rows =
        List.of(
            Map.of("fare_paid", true, "port", Port.Queenstown, "deck", 20L, "8 letter", 0),
            Map.of("port", "Tromsø"));
    float[] expected = {1, 1, 2, NAN, NAN, NAN};
    assertArrayEquals(expected, y(features(new SessionOptions()).runRows(rows)));
    Session filling = features(new SessionOptions().fillNull("deck", "10"));
    Blob x = closing(filling.convertTable(Table.ofRows(rows)).get("x"));
    assertArrayEquals(new float[] {1, 1, 2, NAN, NAN, 1}, x.toFloatArray());

    Session strict =
        features(new SessionOptions().unseenCategory(SessionOptions.UnseenCategory.ERROR));
    SpecException failure = assertThrows(SpecException.class, () -> strict.runRows(rows));
    assertEquals(OptionalInt.of(1), failure.index());
    assertEquals(Optional.of("port"), failure.column());
    assertEquals(Optional.of("unseen_category"), failure.option());
  }

  @Test
  void aLargeOutputAndAnEmptyOneComeBackWhole() {
    Session session = features(new SessionOptions());
    Map<String, ?> row = Map.of("fare paid", 5, "port", "Southampton", "deck", 30);
    float[] many = y(session.runRows(Collections.nCopies(1000, row)));
    assertEquals(List.of(3000, 5f, 2f), List.of(many.length, many[2997], many[2998]));
    assertEquals(0, y(session.runRows(List.of())).length);
  }

  @Test
  void theMatchOfColumnsCanBeHadWithoutARun() {
    Session session = features(new SessionOptions().fillNull("deck", "10"));
    assertEquals(List.of("fare paid", "port", "deck"), session.columnNames());
    Map<String, Object> row = new LinkedHashMap<>();
    List.of("DECK", "id", "port", "fare_paid").forEach(name -> row.put(name, null));
    List<ColumnMatch> matches = session.matchColumns(Table.ofRow(row));
    assertEquals(List.of(3, 2, 0), matches.stream().map(ColumnMatch::column).toList());
    assertEquals(Optional.empty(), matches.get(0).categories());
    assertEquals("Queenstown", matches.get(1).categories().orElseThrow().get(1));
    assertEquals(Optional.of(List.of(30.0, 10.0, 20.0)), matches.get(2).categories());
    assertEquals(Optional.of(1.0), matches.get(2).fill());

    SessionOptions general =
        new SessionOptions().fillNull("0").unseenCategory(SessionOptions.UnseenCategory.ERROR);
    ColumnMatch port = features(general).matchColumns(Table.ofRow(row)).get(1);
    assertEquals(Optional.of(Double.NaN), port.fill());
  }

  @Test
  void arraysAndCollectionsAreLists() {
    Session session = closing(Session.open(model("scale_2")));
    for (Object x :
        List.of(new float[] {1, 2, 3, 4}, new int[] {1, 2, 3, 4}, List.of(1, 2.0, "3", '4'))) {
      assertArrayEquals(new float[] {2, 4, 6, 8}, y(session.runRow(Map.of("x", x))));
    }
    Object[] endless = {null};
    endless[0] = endless;
    assertThrows(LimitException.class, () -> session.runRow(Map.of("x", endless)));
  }

  private static VectorSchemaRoot batch(BufferAllocator allocator) {
    Float8Vector fares = new Float8Vector("fare paid", allocator);
    VarCharVector ports = new VarCharVector("port", allocator);
    IntVector decks = new IntVector("deck", allocator);
    fares.setSafe(0, 7.25);
    ports.setSafe(0, new Text("Southampton"));
    ports.setSafe(1, new Text("Cherbourg"));
    decks.setSafe(1, 10);
    VectorSchemaRoot batch = VectorSchemaRoot.of(decks, ports, fares);
    batch.setRowCount(2);
    return batch;
  }

  /** Closing the allocator throws if Ferrule has kept any of its memory. */
  @Test
  void arrowDataCrossesByAddressAndIsGivenBack() throws IOException {
    Session session = features(new SessionOptions());
    try (BufferAllocator allocator = new RootAllocator();
        VectorSchemaRoot batch = batch(allocator);
        ArrowSchema schema = ArrowSchema.allocateNew(allocator);
        ArrowArray array = ArrowArray.allocateNew(allocator);
        ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      Data.exportVectorSchemaRoot(allocator, batch, null, array, schema);
      try (Table table = Table.fromArrow(schema.memoryAddress(), array.memoryAddress())) {
        assertArrayEquals(new float[] {7.25f, 2, NAN, NAN, 0, 1}, y(session.run(table)));
      }

      ByteArrayOutputStream file = new ByteArrayOutputStream();
      try (ArrowStreamWriter writer = new ArrowStreamWriter(batch, null, file)) {
        writer.writeBatch();
        writer.writeBatch();
      }
      InputStream contents = new ByteArrayInputStream(file.toByteArray());
      Data.exportArrayStream(allocator, new ArrowStreamReader(contents, allocator), stream);
      Table table = Table.fromArrowStream(stream.memoryAddress());
      float[] twice = {7.25f, 2, NAN, NAN, 0, 1, 7.25f, 2, NAN, NAN, 0, 1};
      assertArrayEquals(twice, y(session.submit(table).join()));
      table.close();
      assertThrows(ClosedException.class, () -> session.run(table));
    }
    assertThrows(ArgumentException.class, () -> Table.fromArrowStream(0));
  }
}
