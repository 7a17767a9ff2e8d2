package dev.ferrule.spark.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.package$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.reflect.ClassTag;
import scala.util.Properties;

/** Checks that this jar fits the running Spark, and calls what differs between its versions. */
public final class SparkVersion {
  private static final String FOR_SPARK_3 = "ferrule-spark_2.12";
  private static final String FOR_SPARK_4 = "ferrule-spark";

  private SparkVersion() {}

  /** Throws unless this jar was built for the running Spark, and says which jar is. */
  public static void check() {
    String spark = package$.MODULE$.SPARK_VERSION();
    String scala = Properties.versionNumberString();
    String running = "Spark %s with Scala %s".formatted(spark, scala);
    boolean isSpark3 = spark.startsWith("3.5.") && scala.startsWith("2.12.");
    if (!isSpark3 && !spark.startsWith("4.")) {
      throw new IllegalStateException(
          "Ferrule runs on Spark 3.5 with Scala 2.12 and on Spark 4, but this is " + running);
    }
    String needed = isSpark3 ? FOR_SPARK_3 : FOR_SPARK_4;
    String own = artifact();
    if (!own.equals(needed)) {
      throw new IllegalStateException(
          "%s.jar does not run on %s; use %s.jar instead".formatted(own, running, needed));
    }
  }

  /** Makes a param. In Spark 4.0.0 alone, the constructor also takes a class tag. */
  @SuppressWarnings("unchecked")
  public static Param<String> stringParam(Identifiable owner, String name, String doc) {
    try {
      return new Param<>(owner, name, doc);
    } catch (NoSuchMethodError absent) {
      try {
        return Param.class
            .getConstructor(Identifiable.class, String.class, String.class, ClassTag.class)
            .newInstance(owner, name, doc, ClassTag.apply(String.class));
      } catch (ReflectiveOperationException e) {
        throw unwrap(e);
      }
    }
  }

  /** Spark 4 moved this method to a subclass, {@code classic.Dataset}, which 3.5 lacks. */
  @SuppressWarnings("unchecked")
  static Dataset<Row> ofRows(Dataset<?> origin, LogicalPlan plan) {
    SparkSession spark = origin.sparkSession();
    try {
      Class<?> session = origin.getClass().getMethod("sparkSession").getReturnType();
      return (Dataset<Row>)
          origin
              .getClass()
              .getMethod("ofRows", session, LogicalPlan.class)
              .invoke(null, spark, plan);
    } catch (ReflectiveOperationException e) {
      throw unwrap(e);
    }
  }

  /** Spark 4 moved this method to {@code classic.SparkSession}. */
  static SparkSessionExtensions extensions(SparkSession spark) {
    try {
      return (SparkSessionExtensions) spark.getClass().getMethod("extensions").invoke(spark);
    } catch (ReflectiveOperationException e) {
      throw unwrap(e);
    }
  }

  private static RuntimeException unwrap(ReflectiveOperationException e) {
    Throwable cause = e.getCause() == null ? e : e.getCause();
    return new IllegalStateException("a call into Spark failed: " + cause, cause);
  }

  private static String artifact() {
    try (InputStream in = SparkVersion.class.getResourceAsStream("artifact.txt")) {
      return new String(in.readAllBytes(), UTF_8).strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
