import dev.ferrule.spark.FerruleTransformer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Scores a Parquet file and prints each row as JSON. Its arguments are the model and the file. */
public final class JavaJob {
  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder().getOrCreate();
    Dataset<Row> scored =
        new FerruleTransformer()
            .setModel(arguments[0])
            .addInput("x", "first", "rest")
            .addOutput("y", "score")
            .transform(spark.read().parquet(arguments[1]));
    scored.select("score").collectAsList().forEach(row -> System.out.println(row.json()));
    spark.stop();
  }
}
