package dev.ferrule.spark;

import dev.ferrule.spark.Inspections.Inspection;
import dev.ferrule.spark.plan.SparkVersion;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.StringArrayParam;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Runs a model on each row of a batch or streaming dataset, and appends its outputs as columns.
 *
 * <pre>{@code
 * Dataset<Row> scored =
 *     new FerruleTransformer()
 *         .setModel("hdfs:///models/churn.onnx")
 *         .addInput("x", "age", "balance", "history")
 *         .addOutput("y", "score")
 *         .transform(customers);
 * }</pre>
 *
 * <p>The driver reads the model's files at the first use, and again only after a change to their
 * paths. Columns that do not fit the model are refused there, with an {@link
 * IllegalArgumentException}, before any job starts.
 *
 * @serial exclude
 */
public final class FerruleTransformer extends Transformer implements MLWritable {
  private static final long serialVersionUID = 1;

  private final String uid;
  private final Param<String> model;
  private final StringArrayParam sideFiles;
  private final StringArrayParam options;
  private final StringArrayParam imageOptions;
  private final StringArrayParam inputCols;
  private final StringArrayParam inputNames;
  private final StringArrayParam outputCols;
  private final StringArrayParam outputNames;
  private final StringArrayParam flatCols;
  private final StringArrayParam vectorCols;
  private final IntParam batchSize;
  private final BooleanParam batchAxis;
  private final Param<String> errorCol;
  private final Param<String> idCol;
  private transient volatile Inspection inspection;

  /**
   * Makes a transformer with a random id and no model yet.
   *
   * @throws IllegalStateException if this jar is not the one for the running Spark
   */
  public FerruleTransformer() {
    this(Identifiable.randomUID("ferrule"));
  }

  /**
   * Makes a transformer with no model yet.
   *
   * @param uid its id, which Spark's params and saved pipelines refer to
   * @throws IllegalStateException if this jar is not the one for the running Spark
   */
  public FerruleTransformer(String uid) {
    SparkVersion.check();
    this.uid = uid;
    model =
        SparkVersion.stringParam(
            this,
            "model",
            "The Hadoop path of the model: a file, or the folder of a package or SavedModel");
    sideFiles =
        new StringArrayParam(
            this, "sideFiles", "Hadoop paths of other files to put beside the model");
    options = new StringArrayParam(this, "options", "Session options, each as key=value");
    imageOptions =
        new StringArrayParam(
            this, "imageOptions", "Options to change in the image transform, each as key=value");
    inputCols =
        new StringArrayParam(
            this, "inputCols", "The columns to read; by default, those named as the inputs");
    inputNames =
        new StringArrayParam(
            this,
            "inputNames",
            "The input that each of inputCols feeds; by default, those that are required");
    outputCols =
        new StringArrayParam(
            this, "outputCols", "The columns to add; by default, named as the outputs");
    outputNames =
        new StringArrayParam(
            this,
            "outputNames",
            "The output or inner blob for each of outputCols; by default, all outputs");
    flatCols =
        new StringArrayParam(
            this, "flatCols", "Output columns that hold flat arrays rather than nested ones");
    vectorCols = new StringArrayParam(this, "vectorCols", "Output columns that hold ML vectors");
    batchSize =
        new IntParam(
            this,
            "batchSize",
            "The most rows in one batch. Setting it lets Ferrule test whether a model of unknown"
                + " row independence can be batched",
            ParamValidators.gt(0));
    batchAxis =
        new BooleanParam(
            this, "batchAxis", "Whether axis 0 counts rows; if not, each row is a whole input");
    errorCol =
        SparkVersion.stringParam(
            this,
            "errorCol",
            "A column for the errors of bad rows; without it, a bad row fails the job");
    idCol =
        SparkVersion.stringParam(
            this, "idCol", "The column that names a bad row when it fails the job");
    for (StringArrayParam list :
        List.of(
            sideFiles,
            options,
            imageOptions,
            inputCols,
            inputNames,
            outputCols,
            outputNames,
            flatCols,
            vectorCols)) {
      setDefault(list, new String[0]);
    }
    setDefault(batchSize, 256);
    setDefault(batchAxis, true);
    setDefault(errorCol, "");
    setDefault(idCol, "");
  }

  /** {@return a reader of saved transformers} */
  public static MLReader<FerruleTransformer> read() {
    SparkVersion.check();
    return new Persistence.Reader();
  }

  /**
   * Loads a saved transformer, which runs the copy of the model that was saved with it.
   *
   * @param path the Hadoop path of the saved folder
   * @return the transformer
   * @throws IllegalArgumentException if a newer Ferrule saved it, or its model does not open
   * @throws java.io.UncheckedIOException if its files cannot be read
   */
  public static FerruleTransformer load(String path) {
    return read().load(path);
  }

  /**
   * Feeds an input from one column, or from the concatenated values of several.
   *
   * @param name the model's name for the input
   * @param column the first column
   * @param more the columns whose values follow
   * @return this transformer
   */
  public FerruleTransformer addInput(String name, String column, String... more) {
    append(inputNames, Collections.nCopies(1 + more.length, name).toArray(String[]::new));
    append(inputCols, column);
    return append(inputCols, more);
  }

  /**
   * Puts an output or an inner blob into a new column.
   *
   * @param name the model's name for the output or blob
   * @param column the name of the new column
   * @return this transformer
   */
  public FerruleTransformer addOutput(String name, String column) {
    append(outputNames, name);
    return append(outputCols, column);
  }

  /**
   * Adds a session option. The files of {@code weights} and {@code external_data} are shipped.
   *
   * @param key the option's name
   * @param value its value, as text
   * @return this transformer
   */
  public FerruleTransformer addOption(String key, String value) {
    return append(options, key + "=" + value);
  }

  /**
   * Adds an option of the image transform. The file of {@code mean_file} is shipped.
   *
   * @param key the option's name
   * @param value its value, as text
   * @return this transformer
   */
  public FerruleTransformer addImageOption(String key, String value) {
    return append(imageOptions, key + "=" + value);
  }

  /**
   * The Hadoop path of the model: a file, or the folder of a package or SavedModel.
   *
   * @return the param
   */
  public Param<String> model() {
    return model;
  }

  /** {@return the value of {@link #model()}} */
  public String getModel() {
    return getOrDefault(model);
  }

  /**
   * Sets {@link #model()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setModel(String value) {
    set(model, value);
    return this;
  }

  /**
   * Hadoop paths of other files to put beside the model.
   *
   * @return the param
   */
  public StringArrayParam sideFiles() {
    return sideFiles;
  }

  /** {@return the value of {@link #sideFiles()}} */
  public String[] getSideFiles() {
    return getOrDefault(sideFiles).clone();
  }

  /**
   * Sets {@link #sideFiles()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setSideFiles(String... value) {
    set(sideFiles, value.clone());
    return this;
  }

  /**
   * Session options, each as key=value.
   *
   * @return the param
   */
  public StringArrayParam options() {
    return options;
  }

  /** {@return the value of {@link #options()}} */
  public String[] getOptions() {
    return getOrDefault(options).clone();
  }

  /**
   * Sets {@link #options()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setOptions(String... value) {
    set(options, value.clone());
    return this;
  }

  /**
   * Options of the image transform, each as key=value. They override those of the model's own
   * transform, which {@code inherit=false} ignores altogether.
   *
   * @return the param
   */
  public StringArrayParam imageOptions() {
    return imageOptions;
  }

  /** {@return the value of {@link #imageOptions()}} */
  public String[] getImageOptions() {
    return getOrDefault(imageOptions).clone();
  }

  /**
   * Sets {@link #imageOptions()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setImageOptions(String... value) {
    set(imageOptions, value.clone());
    return this;
  }

  /**
   * The columns to read; by default, those named as the inputs.
   *
   * @return the param
   */
  public StringArrayParam inputCols() {
    return inputCols;
  }

  /** {@return the value of {@link #inputCols()}} */
  public String[] getInputCols() {
    return getOrDefault(inputCols).clone();
  }

  /**
   * Sets {@link #inputCols()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setInputCols(String... value) {
    set(inputCols, value.clone());
    return this;
  }

  /**
   * The input that each of inputCols feeds; by default, those that are required.
   *
   * @return the param
   */
  public StringArrayParam inputNames() {
    return inputNames;
  }

  /** {@return the value of {@link #inputNames()}} */
  public String[] getInputNames() {
    return getOrDefault(inputNames).clone();
  }

  /**
   * Sets {@link #inputNames()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setInputNames(String... value) {
    set(inputNames, value.clone());
    return this;
  }

  /**
   * The columns to add; by default, named as the outputs.
   *
   * @return the param
   */
  public StringArrayParam outputCols() {
    return outputCols;
  }

  /** {@return the value of {@link #outputCols()}} */
  public String[] getOutputCols() {
    return getOrDefault(outputCols).clone();
  }

  /**
   * Sets {@link #outputCols()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setOutputCols(String... value) {
    set(outputCols, value.clone());
    return this;
  }

  /**
   * The output or inner blob for each of outputCols; by default, all outputs.
   *
   * @return the param
   */
  public StringArrayParam outputNames() {
    return outputNames;
  }

  /** {@return the value of {@link #outputNames()}} */
  public String[] getOutputNames() {
    return getOrDefault(outputNames).clone();
  }

  /**
   * Sets {@link #outputNames()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setOutputNames(String... value) {
    set(outputNames, value.clone());
    return this;
  }

  /**
   * Output columns that hold flat arrays rather than nested ones.
   *
   * @return the param
   */
  public StringArrayParam flatCols() {
    return flatCols;
  }

  /** {@return the value of {@link #flatCols()}} */
  public String[] getFlatCols() {
    return getOrDefault(flatCols).clone();
  }

  /**
   * Sets {@link #flatCols()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setFlatCols(String... value) {
    set(flatCols, value.clone());
    return this;
  }

  /**
   * Output columns that hold ML vectors.
   *
   * @return the param
   */
  public StringArrayParam vectorCols() {
    return vectorCols;
  }

  /** {@return the value of {@link #vectorCols()}} */
  public String[] getVectorCols() {
    return getOrDefault(vectorCols).clone();
  }

  /**
   * Sets {@link #vectorCols()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setVectorCols(String... value) {
    set(vectorCols, value.clone());
    return this;
  }

  /**
   * The most rows in one batch. If the model's graph does not show that its rows are independent,
   * each row runs alone unless this is set; then Ferrule tests real rows, and batches if they give
   * the same results alone and together.
   *
   * @return the param
   */
  public IntParam batchSize() {
    return batchSize;
  }

  /** {@return the value of {@link #batchSize()}} */
  public int getBatchSize() {
    return (Integer) getOrDefault(batchSize);
  }

  /**
   * Sets {@link #batchSize()}.
   *
   * @param value the new value
   * @return this transformer
   * @throws IllegalArgumentException if it is not positive
   */
  public FerruleTransformer setBatchSize(int value) {
    set(batchSize, value);
    return this;
  }

  /**
   * Whether axis 0 counts rows; if not, each row is a whole input.
   *
   * @return the param
   */
  public BooleanParam batchAxis() {
    return batchAxis;
  }

  /** {@return the value of {@link #batchAxis()}} */
  public boolean getBatchAxis() {
    return (Boolean) getOrDefault(batchAxis);
  }

  /**
   * Sets {@link #batchAxis()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setBatchAxis(boolean value) {
    set(batchAxis, value);
    return this;
  }

  /**
   * A column for the errors of bad rows; without it, a bad row fails the job.
   *
   * @return the param
   */
  public Param<String> errorCol() {
    return errorCol;
  }

  /** {@return the value of {@link #errorCol()}} */
  public String getErrorCol() {
    return getOrDefault(errorCol);
  }

  /**
   * Sets {@link #errorCol()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setErrorCol(String value) {
    set(errorCol, value);
    return this;
  }

  /**
   * The column that names a bad row when it fails the job.
   *
   * @return the param
   */
  public Param<String> idCol() {
    return idCol;
  }

  /** {@return the value of {@link #idCol()}} */
  public String getIdCol() {
    return getOrDefault(idCol);
  }

  /**
   * Sets {@link #idCol()}.
   *
   * @param value the new value
   * @return this transformer
   */
  public FerruleTransformer setIdCol(String value) {
    set(idCol, value);
    return this;
  }

  @Override
  public String uid() {
    return uid;
  }

  /**
   * Appends the model's outputs to each row. Nothing is scored until a job needs the result.
   *
   * @param dataset a batch or streaming dataset
   * @return the same rows, with the new columns after their own
   * @throws IllegalArgumentException if the model does not open, or the columns do not fit it
   * @throws java.io.UncheckedIOException if the model's files cannot be read
   */
  @Override
  public Dataset<Row> transform(Dataset<?> dataset) {
    return new Planner(this, inspect(dataset.sparkSession()), dataset).plan();
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return transform(SparkSession.active().createDataFrame(List.<Row>of(), schema)).schema();
  }

  @Override
  public FerruleTransformer copy(ParamMap extra) {
    FerruleTransformer copy = defaultCopy(extra);
    copy.inspection = inspection;
    return copy;
  }

  /** Returns a writer that saves the params and a copy of the model's files. */
  @Override
  public MLWriter write() {
    return new Persistence.Writer(this);
  }

  ModelSource source() {
    if (!isDefined(model)) {
      throw new IllegalArgumentException("the transformer has no model; give setModel its path");
    }
    return ModelSource.of(getModel(), getSideFiles(), getOptions(), getImageOptions());
  }

  synchronized ModelInfo inspect(SparkSession spark) {
    return inspect(
        spark, inspection != null ? inspection : Inspections.recall(spark, uid, source()));
  }

  /** Reads the files again, whatever a transformer with the same id has read before. */
  synchronized void inspectAfresh(SparkSession spark) {
    inspect(spark, null);
  }

  private ModelInfo inspect(SparkSession spark, Inspection last) {
    String application = spark.sparkContext().applicationId();
    var key = new Inspections.Key(application, source(), List.of(getOutputNames()));
    inspection = Inspections.update(spark, uid, last, key);
    return inspection.model();
  }

  private FerruleTransformer append(StringArrayParam param, String... values) {
    set(
        param,
        Stream.concat(Stream.of(getOrDefault(param)), Stream.of(values)).toArray(String[]::new));
    return this;
  }
}
