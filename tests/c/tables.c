/* Tables of cells, of blobs and of Arrow data. */
#include "arrow.h"
#include "client.h"

#define TEXT_CELL(text) {.kind = FERRULE_CELL_TEXT, .data = text, .size = sizeof text - 1}

static ferrule_status run_table(ferrule_session session, ferrule_table table, ferrule_blob *y) {
  ferrule_request request = {.struct_size = sizeof request, .table = table};
  return ferrule_session_run(session, &request, y, 1, &error);
}

TEST(columns_of_cells_and_of_blobs_are_matched_by_name) {
  ferrule_session session = open_model("features.onnx", "fill_null.deck=20");
  ferrule_blob codes = INTEGERS(SHAPE(2), VALUES(1, 0)), ports = strings(TEXTS("Southampton", "Queenstown"));
  ferrule_blob y, names;
  ferrule_cell decks[2] = {{.kind = FERRULE_CELL_INTEGER, .integer = 10}};
  ferrule_cell fares[2] = {{.kind = FERRULE_CELL_FLOAT, .number = 7.25}, TEXT_CELL("8")};
  ferrule_column columns[] = {{.name = "deck", .cells = decks},
                              {.name = "unused", .values = ports},
                              {.name = "Port", .values = codes, .dictionary = ports},
                              {.name = "fare_paid", .cells = fares}};
  ferrule_table table;
  OK(ferrule_table_new, columns, 4, 2, &table);
  RELEASE(codes, ports);
  CHECK(run_table(session, table, &y) == FERRULE_OK && gave(y, VALUES(7.25, 1, 1, 8, 2, 2)));
  OK(ferrule_session_convert_table, session, table, &y, 1);
  CHECK(gave(y, VALUES(7.25, 1, 1, 8, 2, 2)));

  ferrule_column_match matches[4];
  size_t count;
  OK(ferrule_session_match_columns, session, table, matches, 4, &count);
  CHECK(count == 3 && matches[0].column == 3 && matches[1].column == 2 && matches[2].column == 0);
  CHECK(position_of(matches[1].categories, "Southampton") == 2 && matches[1].fill.id == 0);
  CHECK(gave(matches[2].categories, VALUES(30, 10, 20)) && gave(matches[2].fill, VALUES(2)));
  OK(ferrule_session_column_names, session, &names);
  CHECK(position_of(names, "fare paid") == 0);
  RELEASE(names, matches[1].categories);
  OK(ferrule_table_release, table);
  OK(ferrule_session_release, session);
}

TEST(a_bad_cell_is_reported_with_its_row_and_column) {
  ferrule_session session = open_model("scale_2.onnx", "");
  ferrule_cell items[4] = {{0}, {0}, {0}, TEXT_CELL("four")};
  ferrule_cell cells[2] = {{0}, {.kind = FERRULE_CELL_LIST, .data = items, .size = 4}};
  ferrule_column column = {.name = "X", .cells = cells};
  ferrule_table table;
  ferrule_blob y;
  char name[8];
  OK(ferrule_table_new, &column, 1, 2, &table);
  CHECK(run_table(session, table, &y) == FERRULE_SPEC_MISMATCH && error.index == 1);
  CHECK(!ferrule_error_field(&error, "column", name, sizeof name, NULL, NULL) && strcmp(name, "X") == 0);
  OK(ferrule_table_release, table);
  OK(ferrule_session_release, session);

  items[0] = cells[1];
  FAILS(FERRULE_LIMIT, "32 deep", ferrule_table_new, &column, 1, 2, &table);
  cells[0].kind = 99;
  FAILS(FERRULE_BAD_ARGUMENT, "not a kind of cell", ferrule_table_new, &column, 1, 2, &table);
  column.values = ROW(1, 2, 3, 4);
  FAILS(FERRULE_BAD_ARGUMENT, "set one of", ferrule_table_new, &column, 1, 2, &table);
  column.cells = NULL;
  FAILS(FERRULE_BAD_ARGUMENT, "1 rows, not 2", ferrule_table_new, &column, 1, 2, &table);
  RELEASE(column.values);
}

TEST(arrow_data_is_released_once_with_its_table) {
  ferrule_session session = open_model("scale_2.onnx", "");
  producer state = {0};
  struct ArrowArrayStream stream = stream_of(&state, 3);
  struct ArrowSchema schema;
  struct ArrowArray array;
  ferrule_table one, others;
  ferrule_blob y;
  get_schema(&stream, &schema);
  get_next(&stream, &array);
  OK(ferrule_table_from_arrow, &schema, &array, &one);
  OK(ferrule_table_from_arrow_stream, &stream, &others);
  CHECK(!schema.release && !array.release && !stream.release && state.alive == 3);
  FAILS(FERRULE_BAD_ARGUMENT, "already", ferrule_table_from_arrow, &schema, &array, &one);
  FAILS(FERRULE_BAD_ARGUMENT, "already", ferrule_table_from_arrow_stream, &stream, &others);
  CHECK(run_table(session, one, &y) == FERRULE_OK && gave(y, VALUES(2, 4, 6, 8)));

  ferrule_request request = {.struct_size = sizeof request, .table = others};
  ferrule_future future;
  ferrule_call call;
  FAILS(FERRULE_UNSUPPORTED, "not a table", ferrule_session_bind, session, &request, NULL, 0, &call);
  OK(ferrule_session_submit, session, &request, &future);
  OK(ferrule_table_release, one);
  OK(ferrule_table_release, others);
  CHECK(state.alive == 0 && gave(result_of(future), VALUES(2, 4, 6, 8, 2, 4, 6, 8)));
  OK(ferrule_session_release, session);
}

TEST(an_input_that_the_request_gives_is_not_looked_for_in_its_table) {
  ferrule_session session = open_model("accumulator.onnx", "");
  ferrule_blob x = ROW(1, 2, 3, 4), state = ROW(10, 10, 10, 10), next;
  ferrule_request request = REQUEST(state);
  request.input_names = (const char *[]){"state"};
  request.output_names = (const char *[]){"next_state"};
  request.output_count = 1;
  ferrule_column column = {.name = "x", .values = x};
  OK(ferrule_table_new, &column, 1, 1, &request.table);
  OK(ferrule_session_run, session, &request, &next, 1);
  CHECK(gave(next, VALUES(11, 12, 13, 14)));
  RELEASE(x, state);
  OK(ferrule_table_release, request.table);
  OK(ferrule_session_release, session);
}
