/**
 * The operator that scoring adds to a query plan. It is no part of the API: its classes are public
 * because Spark copies operators by reflection.
 */
package dev.ferrule.spark.plan;
