package dev.ferrule.spark.plan;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans the logical operator as the physical one. */
final class ScoreStrategy extends SparkStrategy {
  private static final Set<SparkSessionExtensions> INSTALLED =
      Collections.newSetFromMap(new WeakHashMap<>());

  private ScoreStrategy() {}

  /**
   * Adds the strategy to a session that is already running, so that users configure no extension.
   * Sessions that can see each other's views share their extensions, and ask them for strategies at
   * each query, so this serves all of those too, whenever they are made.
   */
  static synchronized void install(SparkSession spark) {
    SparkSessionExtensions extensions = SparkVersion.extensions(spark);
    if (INSTALLED.add(extensions)) {
      extensions.injectPlannerStrategy(session -> new ScoreStrategy());
    }
  }

  @Override
  public Seq<SparkPlan> apply(LogicalPlan plan) {
    if (!(plan instanceof FerruleScore score)) {
      return Seqs.of(List.of());
    }
    SparkPlan child = planLater(score.child);
    return Seqs.of(
        List.of(new FerruleScoreExec(score.scoring, score.arguments, score.added, child)));
  }
}
