package org.apache.spark.shuffle.faro;

import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.physical.Distribution;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import scala.collection.IndexedSeq;
import scala.collection.Seq;

/**
 * A plan node's methods whose signatures depend on the release of Scala. For a class that
 * implements them with immutable sequences, javac emits both forms, whichever Spark it compiles
 * against.
 */
interface UnderEitherScala {
    Seq<Attribute> output();
    Seq<SortOrder> outputOrdering();
    Seq<Distribution> requiredChildDistribution();
    Seq<SparkPlan> children();
    TreeNode<?> withNewChildrenInternal(IndexedSeq<SparkPlan> children);
    TreeNode<?> withNewChildrenInternal(scala.collection.immutable.IndexedSeq<SparkPlan> children);
}
