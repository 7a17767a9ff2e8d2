// Tables: named columns, which a run takes in place of tensors.
#ifndef FERRULE_TABLE_HPP
#define FERRULE_TABLE_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "blob.hpp"

namespace ferrule {

/// One value of a table: null, a bool, a number, text or a list. Text is parsed for an input of numbers.
class Cell {
 public:
  Cell() = default;
  Cell(std::nullptr_t) {}
  Cell(std::string text) : Cell(FERRULE_CELL_TEXT, std::move(text)) {}
  Cell(std::string_view text) : Cell(std::string(text)) {}
  Cell(const char* text) : Cell(text ? Cell(std::string(text)) : Cell()) {}

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Cell(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      raw_.kind = FERRULE_CELL_FLOAT;
      raw_.number = static_cast<double>(value);
    } else {
      raw_.kind = std::is_same_v<T, bool> ? FERRULE_CELL_BOOL : FERRULE_CELL_INTEGER;
      raw_.integer = static_cast<std::int64_t>(value);
      // The library parses the digits of an integer that a cell cannot hold.
      if (std::is_unsigned_v<T> && raw_.integer < 0) *this = Cell(std::to_string(value));
    }
  }

  template <class T>
  Cell(const std::optional<T>& value) : Cell(value ? Cell(*value) : Cell()) {}

  /// Several values, for an input that has more than one in each row.
  static Cell list(std::vector<Cell> items) {
    const auto kept = std::make_shared<std::pair<std::vector<Cell>, std::vector<ferrule_cell>>>();
    kept->first = std::move(items);
    for (const Cell& item : kept->first) kept->second.push_back(item.raw_);
    Cell cell;
    cell.raw_ = {FERRULE_CELL_LIST, 0, 0, kept->second.data(), kept->second.size()};
    cell.kept_ = kept;
    return cell;
  }

  /// A value of another type, such as "a date". It is an error only if the model uses its column.
  static Cell other(std::string description) { return Cell(FERRULE_CELL_OTHER, std::move(description)); }

 private:
  friend class Table;

  Cell(std::int32_t kind, std::string text) {
    const auto kept = std::make_shared<const std::string>(std::move(text));
    raw_ = {kind, 0, 0, kept->data(), kept->size()};
    kept_ = kept;
  }

  ferrule_cell raw_{FERRULE_CELL_NULL, 0, 0, nullptr, 0};
  std::shared_ptr<const void> kept_;
};

/// A name with a value for each row.
class Column {
 public:
  Column(std::string name, std::vector<Cell> cells) : name_(std::move(name)), cells_(std::move(cells)) {}
  Column(std::string name, std::initializer_list<Cell> cells) : name_(std::move(name)), cells_(cells) {}

  /// The rows are axis 0 of `values`, which is not copied. `nulls` has a bool for each row. With a
  /// `dictionary`, `values` are positions in it, and a negative one is null.
  Column(std::string name, Blob values, std::optional<Blob> nulls = {}, std::optional<Blob> dictionary = {})
      : name_(std::move(name)),
        values_(std::move(values)),
        nulls_(std::move(nulls)),
        dictionary_(std::move(dictionary)) {}

 private:
  friend class Table;

  std::size_t rows() const {
    if (!values_) return cells_.size();
    const auto shape = values_->shape();
    return shape.size() == 0 ? 0 : static_cast<std::size_t>(shape[0]);
  }

  std::string name_;
  std::vector<Cell> cells_;
  std::optional<Blob> values_, nulls_, dictionary_;
};

/// Named columns of equal length: `Table{{"age", {31, 45}}, {"city", {"Oslo", nullptr}}}`. A copy shares
/// them.
class Table {
 public:
  Table(std::initializer_list<Column> columns) : Table(std::vector<Column>(columns)) {}

  explicit Table(const std::vector<Column>& columns) {
    const std::size_t rows = columns.empty() ? 0 : columns[0].rows();
    const auto handle_of = [](const std::optional<Blob>& blob) {
      return blob ? blob->handle() : ferrule_blob{};
    };
    std::vector<ferrule_cell> cells;
    for (const Column& column : columns) {
      if (column.rows() != rows) {
        detail::fail(Status::BadArgument, "column \"" + column.name_ + "\" has " +
                                              std::to_string(column.rows()) + " rows, not " +
                                              std::to_string(rows));
      }
      for (const Cell& cell : column.cells_) cells.push_back(cell.raw_);
    }
    std::vector<ferrule_column> raw;
    const ferrule_cell* next = cells.data();
    for (const Column& column : columns) {
      raw.push_back({detail::c_text(column.name_), column.values_ ? nullptr : next, handle_of(column.values_),
                     handle_of(column.nulls_), handle_of(column.dictionary_), nullptr});
      next += column.cells_.size();
    }
    *this = Table(Handle(detail::get<ferrule_table>(ferrule_table_new, raw.data(), raw.size(), rows)));
  }

  /// A table of one row: `Table::row({{"age", 31}, {"city", "Oslo"}})`.
  static Table row(const std::vector<std::pair<std::string, Cell>>& cells) {
    std::vector<Column> columns;
    for (const auto& [name, cell] : cells) columns.emplace_back(name, std::vector<Cell>(1, cell));
    return Table(columns);
  }

  /// Takes over a record batch in Arrow's C data interface, without a copy.
  static Table from_arrow(ArrowSchema* schema, ArrowArray* array) {
    return Table(Handle(detail::get<ferrule_table>(ferrule_table_from_arrow, schema, array)));
  }

  /// Takes over an Arrow stream, and reads all its record batches, without a copy.
  static Table from_arrow(ArrowArrayStream* stream) {
    return Table(Handle(detail::get<ferrule_table>(ferrule_table_from_arrow_stream, stream)));
  }

  /// For calls to the C ABI. This object still owns it.
  ferrule_table handle() const noexcept { return handle_ ? handle_->raw() : ferrule_table{}; }

 private:
  using Handle = detail::Handle<ferrule_table, ferrule_table_release>;

  explicit Table(Handle handle) : handle_(std::make_shared<const Handle>(std::move(handle))) {}

  std::shared_ptr<const Handle> handle_;
};

/// A column of a table, and the input that it feeds.
struct ColumnMatch {
  /// The positions of the column in the table, and of the input in the session.
  std::size_t column = 0, input = 0;
  /// The categories of its feature in the order of their codes, as a string or float64 tensor.
  std::optional<Blob> categories;
  /// Whether a value that is not among the categories is an error, rather than missing.
  bool refuses_unseen = false;
  /// What a null becomes by the `fill_null` options, as a scalar of the input's dtype.
  std::optional<Blob> fill;
};

namespace detail {

inline std::optional<Blob> optional_blob(ferrule_blob owned) {
  return owned.id == 0 ? std::nullopt : std::optional<Blob>(Blob(owned));
}

inline std::vector<ColumnMatch> match_columns(ferrule_session session, const Table& table) {
  std::vector<ferrule_column_match> raw;
  std::vector<ColumnMatch> matches;
  std::size_t count = 0;
  ferrule_error error;
  ferrule_status status;
  do {
    raw.resize(4 * raw.size() + 64);
    matches.reserve(raw.size());
    status = ferrule_session_match_columns(session, table.handle(), raw.data(), raw.size(), &count, &error);
  } while (status == FERRULE_BUFFER_TOO_SMALL);
  if (status != FERRULE_OK) fail(error);
  raw.resize(count);
  for (const ferrule_column_match& match : raw) {
    matches.push_back({match.column, match.input, optional_blob(match.categories), match.refuses_unseen != 0,
                       optional_blob(match.fill)});
  }
  return matches;
}

}  // namespace detail
}  // namespace ferrule

#endif
