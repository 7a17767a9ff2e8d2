import dev.ferrule.spark.FerruleTransformer
import org.apache.spark.ml.Pipeline
import org.apache.spark.sql.SparkSession

/** Does what JavaJob does, through a pipeline. */
object ScalaJob {
  def main(arguments: Array[String]): Unit = {
    val spark = SparkSession.builder().getOrCreate()
    val rows = spark.read.parquet(arguments(1))
    val scorer = new FerruleTransformer()
      .setModel(arguments(0))
      .addInput("x", "first", "rest")
      .addOutput("y", "score")
    val scored = new Pipeline().setStages(Array(scorer)).fit(rows).transform(rows)
    scored.select("score").collect().foreach(row => println(row.json))
    spark.stop()
  }
}
