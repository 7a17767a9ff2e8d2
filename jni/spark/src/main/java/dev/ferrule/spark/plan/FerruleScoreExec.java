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
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.apache.spark.sql.types.StructType;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/** The physical operator. It keeps its child's partitioning and order. */
@SuppressWarnings("serial") // Scala's sequences are serializable, though their interface is not.
public final class FerruleScoreExec extends SparkPlan {
  private final Scoring scoring;
  private final Seq<Expression> arguments;
  private final Seq<Attribute> added;
  private final SparkPlan child;
  private final Map<Metric, SQLMetric> counts = new EnumMap<>(Metric.class);

  /** Spark copies a plan node by calling this, through reflection, with its product elements. */
  public FerruleScoreExec(
      Scoring scoring, Seq<Expression> arguments, Seq<Attribute> added, SparkPlan child) {
    this.scoring = scoring;
    this.arguments = arguments;
    this.added = added;
    this.child = child;
  }

  private record Evaluators(
      Scoring scoring,
      Seq<Expression> arguments,
      Seq<Attribute> columns,
      StructType output,
      Map<Metric, SQLMetric> metrics)
      implements PartitionEvaluatorFactory<InternalRow, InternalRow>, Serializable {
    @Override
    public PartitionEvaluator<InternalRow, InternalRow> createEvaluator() {
      return (partition, inputs) -> {
        var rows = CollectionConverters.asJava(inputs.head());
        var scored = scoring.score(rows, UnsafeProjection.create(arguments, columns), metrics);
        return CollectionConverters.asScala(scored).map(UnsafeProjection.create(output)::apply);
      };
    }
  }

  @Override
  public RDD<InternalRow> doExecute() {
    Evaluators evaluators =
        new Evaluators(
            scoring.withInputSchema(child.schema()), arguments, child.output(), schema(), counts());
    return child
        .execute()
        .mapPartitionsWithEvaluator(evaluators, ClassTag.apply(InternalRow.class));
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    Map<String, SQLMetric> named = new HashMap<>();
    counts().forEach((metric, count) -> named.put(metric.name(), count));
    return scala.collection.immutable.Map.from(CollectionConverters.asScala(named));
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
    return child.outputOrdering();
  }

  @Override
  public Seq<SparkPlan> children() {
    return Seqs.of(List.of(child));
  }

  @Override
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
