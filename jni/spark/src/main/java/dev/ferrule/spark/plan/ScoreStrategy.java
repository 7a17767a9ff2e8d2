package dev.ferrule.spark.plan;

import java.util.List;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans the logical operator as the physical one. */
final class ScoreStrategy extends SparkStrategy {
  private static final SparkStrategy INSTANCE = new ScoreStrategy();

  private ScoreStrategy() {}

  /**
   * Adds the strategy to a session that is already running, so that users configure no extension.
   */
  static synchronized void install(ExperimentalMethods session) {
    if (!session.extraStrategies().contains(INSTANCE)) {
      session.extraStrategies_$eq(
          Seqs.concat(session.extraStrategies(), Seqs.of(List.of(INSTANCE))));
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
