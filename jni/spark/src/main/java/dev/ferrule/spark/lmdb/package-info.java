/**
 * The data source {@code lmdb}, which reads Caffe's databases. Its classes are no part of the API:
 * use it through {@code spark.read().format("lmdb")}.
 */
package dev.ferrule.spark.lmdb;
