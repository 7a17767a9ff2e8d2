// Tables of cells, of blobs and of Arrow data.
#include "../c/arrow.h"
#include "client.hpp"

TEST(a_table_of_cells_and_blobs_is_matched_by_name) {
  const Session session(model("features.onnx"), {{"fill_null.deck", 20}});
  const Table table{
      {"deck", {10, nullptr}},
      {"boarded", {Cell::other("a date"), true}},
      {"port", Blob::of(std::vector<std::int32_t>{1, 0}), {}, Blob::of(Strings{"Southampton", "Queenstown"})},
      {"fare_paid", {7.25, "8"}}};
  const Floats expected{7.25, 1, 1, 8, 2, 2};
  CHECK(floats(session.run(table)["y"]) == expected);
  CHECK(floats(session.run(Request(table).outputs({"y"}).timeout(1min))["y"]) == expected);
  CHECK(floats(session.submit(table).get()["y"]) == expected);
  CHECK(floats(session.convert_table(table).at("x")) == expected);
  CHECK(session.column_names() == (Strings{"fare paid", "port", "deck"}));
  const std::vector<ColumnMatch> matches = session.match_columns(table);
  CHECK(matches.size() == 3 && matches[0].column == 3 && !matches[0].categories);
  CHECK(matches[1].categories->count() == 3 && floats(*matches[2].fill) == Floats{2});
}

TEST(a_row_takes_lists_and_optionals_and_its_errors_name_the_column) {
  const Session session(model("scale_2.onnx"));
  const Cell x = Cell::list({1, 2.5f, std::optional<int>(3), std::uint64_t{1} << 63});
  CHECK(floats(session.run(Table::row({{"x", x}}))["y"]) == (Floats{2, 5, 6, 0x1p64f}));
  const Error error = error_of([&] { session.run(Table::row({{"a", 1}, {"b", 2}, {"c", "?"}, {"d", 4}})); });
  CHECK(error.status() == Status::SpecMismatch && error.index() == 0u && error.column() == "c");
  THROWS(ArgumentError, "1 rows, not 2", Table{{"a", {1, 2}}, {"b", {3}}});
}

TEST(a_table_takes_over_arrow_data) {
  const Session session(model("scale_2.onnx"));
  producer state{};
  ArrowArrayStream stream = stream_of(&state, 3);
  ArrowSchema schema;
  ArrowArray array;
  get_schema(&stream, &schema);
  get_next(&stream, &array);
  CHECK(floats(session.run(Table::from_arrow(&schema, &array))["y"]) == (Floats{2, 4, 6, 8}));
  CHECK(session.run(Table::from_arrow(&stream))["y"].count() == 8);
  CHECK(state.alive == 0);
}
