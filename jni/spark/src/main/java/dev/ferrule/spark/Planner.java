package dev.ferrule.spark;

import dev.ferrule.ColumnMatch;
import dev.ferrule.Kind;
import dev.ferrule.RowIndependence.Answer;
import dev.ferrule.SpecException;
import dev.ferrule.TensorSpec;
import dev.ferrule.spark.Job.Batching;
import dev.ferrule.spark.Output.Form;
import dev.ferrule.spark.plan.FerruleScore;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Matches a dataset's columns with a model's specs, on the driver, and refuses what cannot work.
 */
final class Planner {
  private static final Logger LOG = LoggerFactory.getLogger(Planner.class);
  private static final String IDLE_TIMEOUT = "spark.ferrule.idleTimeout";

  private final FerruleTransformer params;
  private final ModelInfo model;
  private final Dataset<?> dataset;
  private final List<Expression> arguments = new ArrayList<>();

  Planner(FerruleTransformer params, ModelInfo model, Dataset<?> dataset) {
    this.params = params;
    this.model = model;
    this.dataset = dataset;
  }

  Dataset<Row> plan() {
    Map<TensorSpec, List<InputColumn>> fed = matchInputs();
    boolean hasAxis =
        params.getBatchAxis()
            && fed.keySet().stream().noneMatch(spec -> Input.isFilledByOneRow(spec, fed.get(spec)));
    long fixedSize =
        hasAxis ? fed.keySet().stream().mapToLong(Input::firstSize).max().orElse(-1) : -1;
    List<Input> inputs = new ArrayList<>();
    fed.forEach((spec, columns) -> inputs.add(Input.bind(model, spec, columns, hasAxis)));
    List<Output> outputs = matchOutputs(hasAxis, fixedSize);

    Batching batching = batching(hasAxis, (int) fixedSize, outputs);

    boolean keepsBadRows = !params.getErrorCol().isEmpty();
    List<StructField> columns = new ArrayList<>();
    outputs.forEach(output -> columns.add(output.field(keepsBadRows)));
    if (keepsBadRows) {
      columns.add(DataTypes.createStructField(params.getErrorCol(), DataTypes.StringType, true));
    }
    checkNew(columns);

    String id = params.getIdCol().isEmpty() ? null : params.getIdCol();
    if (id != null) {
      addArgument(reference(id).cast(DataTypes.StringType));
    }
    long idle = JavaUtils.timeStringAsMs(dataset.sparkSession().conf().get(IDLE_TIMEOUT, "10min"));
    Job job =
        new Job(
            model.source(), model.files(), inputs, outputs, batching, keepsBadRows, id, idle, null);
    return FerruleScore.append(dataset, job, arguments, columns);
  }

  /** A row that runs alone gets its own result whatever the model does, so that is the fallback. */
  private Batching batching(boolean hasAxis, int fixedSize, List<Output> outputs) {
    int rows = params.getBatchSize();
    int rowsPerRun = fixedSize > 0 ? fixedSize : rows;
    Batching alone = new Batching(hasAxis, rows, 1, fixedSize, false);
    if (rowsPerRun == 1 || !outputs.stream().allMatch(Output::isBatched)) {
      return alone;
    }
    Answer answer = model.rows().answer();
    boolean canProbe = answer == Answer.UNKNOWN;
    if (answer == Answer.YES || canProbe && params.isSet(params.batchSize())) {
      return new Batching(hasAxis, rows, rowsPerRun, fixedSize, canProbe);
    }
    LOG.warn(
        "Each row runs alone through {}, because its rows are {} ({}). To batch them, {}set the"
            + " option assume_independent_rows=true",
        model.source().name(),
        answer == Answer.NO ? "not independent" : "not known to be independent",
        model.rows().reason(),
        canProbe ? "set batchSize, and Ferrule will first test real rows; or " : "");
    return alone;
  }

  private Map<TensorSpec, List<InputColumn>> matchInputs() {
    List<String> required =
        model.inputs().stream()
            .filter(spec -> !spec.isOptional() && spec.kind() != Kind.OPTIONAL)
            .map(TensorSpec::name)
            .toList();
    Map<String, List<InputColumn>> fed = new LinkedHashMap<>();
    try (ColumnMatcher matcher = new ColumnMatcher(model)) {
      if (params.getInputCols().length == 0 && params.getInputNames().length == 0) {
        fed = matchByName(required, matcher);
      }
      if (fed.isEmpty()) {
        fed = chosenColumns(required);
        if (model.hasFeatures() || model.fillsNulls()) {
          matcher.addRules(fed);
        }
      }
    }
    Map<TensorSpec, List<InputColumn>> bySpec = new LinkedHashMap<>();
    fed.forEach((name, columns) -> bySpec.put(find("input", model.inputs(), name), columns));
    return bySpec;
  }

  /**
   * Has the core find the model's columns among all those of the dataset. It returns none if the
   * inputs are to be read from columns of just their names, whose absence Spark then reports.
   */
  private Map<String, List<InputColumn>> matchByName(List<String> required, ColumnMatcher matcher) {
    Map<String, Boolean> hasLists = new LinkedHashMap<>();
    for (StructField field : dataset.schema().fields()) {
      hasLists.put(
          field.name(), new InputColumn(field.name(), 0, field.dataType(), -1, null).depth() > 0);
    }
    Map<String, List<InputColumn>> fed = new LinkedHashMap<>();
    if (!model.hasFeatures() && required.stream().allMatch(this::resolves)) {
      return fed;
    }
    List<String> names = List.copyOf(hasLists.keySet());
    try {
      for (ColumnMatch match :
          model.hasFeatures() ? matcher.match(hasLists) : matcher.tryMatch(hasLists)) {
        InputColumn column = column(names.get(match.column())).with(match);
        // Numbers count as codes only in a column that the user chose for the feature.
        if (column.hasCategories() && !new Substitutes(column, true).hasCodes()) {
          throw new IllegalArgumentException(
              "%s does not hold the model's categories, which are text; if it holds their codes, set inputCols"
                  .formatted(column));
        }
        fed.computeIfAbsent(match.input(), unused -> new ArrayList<>()).add(column);
      }
    } catch (SpecException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    }
    return fed;
  }

  /** Returns whether the name is that of a column, or starts with that of a struct. */
  private boolean resolves(String name) {
    return Stream.of(dataset.columns())
        .anyMatch(column -> name.equals(column) || name.startsWith(column + "."));
  }

  private Map<String, List<InputColumn>> chosenColumns(List<String> required) {
    List<String> columns = List.of(params.getInputCols());
    List<String> names = List.of(params.getInputNames());
    if (names.isEmpty()) {
      boolean joinsAll = required.size() == 1 && !columns.isEmpty();
      names = joinsAll ? Collections.nCopies(columns.size(), required.get(0)) : required;
    }
    columns = columns.isEmpty() ? names : columns;
    checkPaired("input", names, columns);

    Map<String, List<InputColumn>> fed = new LinkedHashMap<>();
    for (int i = 0; i < names.size(); i++) {
      TensorSpec spec = find("input", model.inputs(), names.get(i));
      fed.computeIfAbsent(spec.name(), unused -> new ArrayList<>()).add(column(columns.get(i)));
    }
    for (String name : required) {
      if (!names.contains(name)) {
        throw new IllegalArgumentException(
            "no column feeds the input " + find("input", model.inputs(), name));
      }
    }
    return fed;
  }

  private List<Output> matchOutputs(boolean hasAxis, long fixedSize) {
    List<String> names = List.of(params.getOutputNames());
    names = names.isEmpty() ? model.outputs().stream().map(TensorSpec::name).toList() : names;
    List<String> columns =
        params.getOutputCols().length == 0 ? names : List.of(params.getOutputCols());
    checkPaired("output", names, columns);
    List<String> flat = List.of(params.getFlatCols());
    List<String> vectors = List.of(params.getVectorCols());
    for (String column : Stream.concat(flat.stream(), vectors.stream()).toList()) {
      if (!columns.contains(column)) {
        throw new IllegalArgumentException(
            "\"%s\" is in flatCols or vectorCols, but the output columns are %s"
                .formatted(column, columns));
      }
    }
    List<Output> outputs = new ArrayList<>();
    for (int i = 0; i < names.size(); i++) {
      TensorSpec spec = find("output", model.outputs(), names.get(i));
      String column = columns.get(i);
      Form form =
          vectors.contains(column) ? Form.VECTOR : flat.contains(column) ? Form.FLAT : Form.NESTED;
      outputs.add(new Output(spec, column, form, hasAxis && Output.hasBatchAxis(spec, fixedSize)));
    }
    return outputs;
  }

  private static void checkPaired(String noun, List<String> names, List<String> columns) {
    if (names.size() != columns.size()) {
      throw new IllegalArgumentException(
          "cannot pair the columns %2$s with the %1$ss %3$s; give %1$sNames one name for each of %1$sCols"
              .formatted(noun, columns, names));
    }
  }

  private static TensorSpec find(String noun, List<TensorSpec> specs, String name) {
    return specs.stream()
        .filter(spec -> spec.name().equals(name))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "the model has no %s \"%s\", only %s".formatted(noun, name, specs)));
  }

  private void checkNew(List<StructField> columns) {
    boolean isCaseSensitive = dataset.sparkSession().sessionState().conf().caseSensitiveAnalysis();
    List<String> taken = new ArrayList<>(List.of(dataset.columns()));
    for (StructField column : columns) {
      String name = column.name();
      if (taken.stream().anyMatch(isCaseSensitive ? name::equals : name::equalsIgnoreCase)) {
        throw new IllegalArgumentException(
            "there is already a column \"%s\"; choose another name for the new one"
                .formatted(name));
      }
      taken.add(name);
    }
  }

  private InputColumn column(String name) {
    StructField field = addArgument(reference(name));
    InputColumn column = new InputColumn(name, arguments.size() - 1, field.dataType(), -1, null);
    long length = column.isVector() ? AttributeGroup.fromStructField(field).size() : -1;
    return new InputColumn(
        name, column.ordinal(), column.type(), column.depth() == 0 ? 1 : length, null);
  }

  /**
   * The names of a model's inputs often contain dots, so a dot selects a struct's field only if no
   * column has the whole name.
   */
  private Column reference(String name) {
    boolean isColumnName = List.of(dataset.columns()).contains(name);
    return functions.col(isColumnName ? "`" + name.replace("`", "``") + "`" : name);
  }

  /** Has Spark resolve the column, and report one that is missing in its own words. */
  private StructField addArgument(Column column) {
    Project selection = (Project) dataset.select(column).queryExecution().analyzed();
    Expression resolved = (Expression) selection.projectList().head();
    arguments.add(resolved instanceof Alias alias ? alias.child() : resolved);
    return selection.schema().fields()[0];
  }
}
