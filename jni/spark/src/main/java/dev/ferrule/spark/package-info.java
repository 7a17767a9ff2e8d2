/** Runs Ferrule's models on Apache Spark. Start at {@link dev.ferrule.spark.FerruleTransformer}. */
package dev.ferrule.spark;
