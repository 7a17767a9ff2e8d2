package dev.ferrule.spark;

import dev.ferrule.ColumnMatch;
import dev.ferrule.Session;
import dev.ferrule.SpecException;
import dev.ferrule.Table;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Asks the core, on the driver, how it would take some columns. That needs the model to be open, so
 * it is opened at the first question. A model whose inputs are simply named as columns needs none.
 */
final class ColumnMatcher implements AutoCloseable {
  private final ModelInfo model;
  private LocalCopy copy;
  private Session session;

  ColumnMatcher(ModelInfo model) {
    this.model = model;
  }

  /**
   * Matches columns of these names. The value of each says whether it holds lists.
   *
   * @throws SpecException if the model needs a column that is not among them
   */
  List<ColumnMatch> match(Map<String, Boolean> columns) {
    if (session == null) {
      copy = new LocalCopy(model.files());
      session = copy.open(ModelInfo.forDriver(model.source()));
    }
    Map<String, Object> row = new LinkedHashMap<>();
    columns.forEach((name, hasLists) -> row.put(name, hasLists ? List.of(0) : 0));
    return session.matchColumns(Table.ofRow(row));
  }

  /**
   * Gives each of the columns that the user chose for the inputs its categories and fill value.
   * Columns that have the names of the model's features are put in the order of those.
   */
  void addRules(Map<String, List<InputColumn>> fed) {
    if (fed.size() == 1) {
      String input = fed.keySet().iterator().next();
      List<InputColumn> columns = fed.get(input);
      Optional<List<InputColumn>> features =
          asFeatures(columns, columns.stream().map(InputColumn::name).toList())
              .or(() -> asFeatures(columns, model.columnNames()));
      if (features.isPresent()) {
        fed.put(input, features.get());
        return;
      }
    }
    Map<String, Boolean> inputs = new LinkedHashMap<>();
    fed.keySet().forEach(input -> inputs.put(input, true));
    for (ColumnMatch match : tryMatch(inputs)) {
      fed.computeIfPresent(
          match.input(),
          (input, columns) -> columns.stream().map(column -> column.with(match)).toList());
    }
  }

  /** Returns the columns as the model takes them under these names, if it takes them all. */
  private Optional<List<InputColumn>> asFeatures(List<InputColumn> columns, List<String> names) {
    if (names.size() != columns.size() || columns.stream().anyMatch(column -> column.depth() > 0)) {
      return Optional.empty();
    }
    Map<String, Boolean> scalars = new LinkedHashMap<>();
    names.forEach(name -> scalars.put(name, false));
    List<InputColumn> matched =
        tryMatch(scalars).stream().map(match -> columns.get(match.column()).with(match)).toList();
    return Optional.of(matched).filter(all -> all.size() == columns.size());
  }

  /** Like {@link #match}, but returns no matches where that throws. */
  List<ColumnMatch> tryMatch(Map<String, Boolean> columns) {
    try {
      return match(columns);
    } catch (SpecException e) {
      return Collections.emptyList();
    }
  }

  @Override
  public void close() {
    if (session != null) {
      session.close();
    }
    if (copy != null) {
      copy.close();
    }
  }
}
