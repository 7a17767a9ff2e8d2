package dev.ferrule.spark.plan;

import dev.ferrule.spark.plan.Scoring.Metric;
import java.io.Serializable;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.PartitionEvaluator;
import org.apache.spark.PartitionEvaluatorFactory;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.collection.IndexedSeq;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/**
 * The physical operator. It keeps its child's partitioning and order. If the child gives columnar
 * batches, as a Parquet scan does, so does this.
 */
@SuppressWarnings("serial") // Scala's sequences are serializable, though their interface is not.
public final class FerruleScoreExec extends SparkPlan {
  private final Scoring scoring;
  private final Seq<Expression> arguments;
  private final Seq<Attribute> added;
  private final SparkPlan child;
  private final Map<Metric, SQLMetric> counts = new EnumMap<>(Metric.class);

  /** Spark copies a plan node by calling this, through reflection, with its product elements. */
  public FerruleScoreExec(
      Scoring scoring,
      scala.collection.Seq<Expression> arguments,
      scala.collection.Seq<Attribute> added,
      SparkPlan child) {
    this.scoring = scoring;
    this.arguments = arguments.toList();
    this.added = added.toList();
    this.child = child;
  }

  private record RowEvaluators(
      Scoring scoring,
      Seq<Expression> arguments,
      Seq<Attribute> columns,
      StructType output,
      Map<Metric, SQLMetric> metrics)
      implements PartitionEvaluatorFactory<InternalRow, InternalRow>, Serializable {
    @Override
    public PartitionEvaluator<InternalRow, InternalRow> createEvaluator() {
      return (partition, inputs) -> {
        var rows = Seqs.toJava(inputs.head());
        var scored = scoring.score(rows, UnsafeProjection.create(arguments, columns), metrics);
        return Seqs.toScala(scored).map(UnsafeProjection.create(output)::apply);
      };
    }
  }

  private record ColumnEvaluators(
      Scoring scoring,
      Seq<Expression> arguments,
      Seq<Attribute> columns,
      int[] ordinals,
      StructType added,
      Map<Metric, SQLMetric> metrics)
      implements PartitionEvaluatorFactory<ColumnarBatch, ColumnarBatch>, Serializable {
    @Override
    public PartitionEvaluator<ColumnarBatch, ColumnarBatch> createEvaluator() {
      return (partition, inputs) -> {
        var batches = Seqs.toJava(inputs.head());
        var projection = UnsafeProjection.create(arguments, columns);
        return Seqs.toScala(scoring.scoreColumns(batches, ordinals, projection, added, metrics));
      };
    }
  }

  @Override
  public RDD<InternalRow> doExecute() {
    var evaluators = new RowEvaluators(planned(), arguments, childOutput(), schema(), counts());
    return child
        .execute()
        .mapPartitionsWithEvaluator(evaluators, ClassTag.apply(InternalRow.class));
  }

  /** Spark also asks the plan's canonical form, where an argument's id may match no column's. */
  @Override
  public boolean supportsColumnar() {
    List<Expression> all = Seqs.toList(arguments);
    return child.supportsColumnar() && scoring.takesColumns(i -> all.get(i) instanceof Attribute);
  }

  @Override
  public RDD<ColumnarBatch> doExecuteColumnar() {
    StructType columns = DataTypeUtils.fromAttributes(added);
    var evaluators =
        new ColumnEvaluators(planned(), arguments, childOutput(), ordinals(), columns, counts());
    return child
        .executeColumnar()
        .mapPartitionsWithEvaluator(evaluators, ClassTag.apply(ColumnarBatch.class));
  }

  private Scoring planned() {
    return scoring.withInputSchema(child.schema());
  }

  private Seq<Attribute> childOutput() {
    return child.output().toList();
  }

  /** Returns the child's column that each argument is, or -1 for one that is computed. */
  private int[] ordinals() {
    var ids = Seqs.toList(childOutput()).stream().map(Attribute::exprId).toList();
    return Seqs.toList(arguments).stream()
        .mapToInt(
            argument -> argument instanceof Attribute column ? ids.indexOf(column.exprId()) : -1)
        .toArray();
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    Map<String, SQLMetric> named = new HashMap<>();
    counts().forEach((metric, count) -> named.put(metric.name(), count));
    return Seqs.toScala(named);
  }

  /** Made on first use, because copies of a plan are also made where there is no SparkContext. */
  private synchronized Map<Metric, SQLMetric> counts() {
    for (Metric metric : Metric.values()) {
      counts.computeIfAbsent(metric, key -> SQLMetrics.createMetric(sparkContext(), key.label));
    }
    return counts;
  }

  @Override
  public Seq<Attribute> output() {
    return Seqs.concat(child.output(), added);
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(Seqs.<Expression>of(Seqs.toList(added)));
  }

  @Override
  public Partitioning outputPartitioning() {
    return child.outputPartitioning();
  }

  @Override
  public Seq<SortOrder> outputOrdering() {
    return child.outputOrdering().toList();
  }

  @Override
  public Seq<SparkPlan> children() {
    return Seqs.of(List.of(child));
  }

  /** Overrides Spark's method under Scala 2.13. */
  public SparkPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return withNewChildrenInternal((IndexedSeq<SparkPlan>) children);
  }

  /** Overrides Spark's method under Scala 2.12. */
  public SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children) {
    return new FerruleScoreExec(scoring, arguments, added, children.head());
  }

  @Override
  public int productArity() {
    return elements().size();
  }

  @Override
  public Object productElement(int index) {
    return elements().get(index);
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof FerruleScoreExec;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof FerruleScoreExec that && elements().equals(that.elements());
  }

  @Override
  public int hashCode() {
    return elements().hashCode();
  }

  private List<Object> elements() {
    return List.of(scoring, arguments, added, child);
  }
}
