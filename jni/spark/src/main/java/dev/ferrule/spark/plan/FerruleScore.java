package dev.ferrule.spark.plan;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.types.StructField;
import scala.Option;
import scala.collection.IndexedSeq;
import scala.collection.immutable.Seq;

/**
 * The logical operator, which appends columns to its child's. Unlike {@code mapPartitions} it
 * converts no row to objects, and leaves the child's columns as they are: references to them,
 * watermarks on them and the pruning of unused ones all keep working.
 */
public final class FerruleScore extends LogicalPlan {
  final Scoring scoring;
  final Seq<Expression> arguments;
  final Seq<Attribute> added;
  final LogicalPlan child;

  /** Spark copies a plan node by calling this, through reflection, with its product elements. */
  public FerruleScore(
      Scoring scoring,
      scala.collection.Seq<Expression> arguments,
      scala.collection.Seq<Attribute> added,
      LogicalPlan child) {
    this.scoring = scoring;
    this.arguments = arguments.toList();
    this.added = added.toList();
    this.child = child;
  }

  /** Returns the dataset with the columns that {@code scoring} makes of {@code arguments}. */
  public static Dataset<Row> append(
      Dataset<?> dataset, Scoring scoring, List<Expression> arguments, List<StructField> columns) {
    ScoreStrategy.install(dataset.sparkSession());
    LogicalPlan child = dataset.queryExecution().analyzed();
    List<Attribute> added = new ArrayList<>();
    List<NamedExpression> shown = Seqs.toList(child.output());
    for (StructField column : columns) {
      Attribute attribute = DataTypeUtils.toAttribute(column);
      added.add(attribute);
      // In a self-join Spark gives new ids to aliases, but not to the attributes of an operator
      // that it does not know.
      shown.add(
          new Alias(
              attribute,
              column.name(),
              NamedExpression.newExprId(),
              Seqs.of(List.of()),
              Option.empty(),
              Seqs.of(List.of())));
    }
    LogicalPlan score = new FerruleScore(scoring, Seqs.of(arguments), Seqs.of(added), child);
    return SparkVersion.ofRows(dataset, new Project(Seqs.of(shown), score));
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
  public Seq<LogicalPlan> children() {
    return Seqs.of(List.of(child));
  }

  /** Overrides Spark's method under Scala 2.13. */
  public LogicalPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> children) {
    return withNewChildrenInternal((IndexedSeq<LogicalPlan>) children);
  }

  /** Overrides Spark's method under Scala 2.12. */
  public LogicalPlan withNewChildrenInternal(IndexedSeq<LogicalPlan> children) {
    return new FerruleScore(scoring, arguments, added, children.head());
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
    return other instanceof FerruleScore;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof FerruleScore that && elements().equals(that.elements());
  }

  @Override
  public int hashCode() {
    return elements().hashCode();
  }

  private List<Object> elements() {
    return List.of(scoring, arguments, added, child);
  }
}
