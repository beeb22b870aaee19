package org.apache.spark.shuffle.faro;

import org.apache.spark.Aggregator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.util.collection.ExternalAppendOnlyMap;
import scala.Product2;
import scala.collection.Iterator;

/**
 * Leaves one record for each of a map's keys, with the hash table that Spark's reducers use.
 * Spark's writer would also sort them by partition, which faro's does not need.
 */
final class Combiner<K, V> implements AutoCloseable {
    private final ExternalAppendOnlyMap<K, V, V> table;
    private final TaskMetrics metrics;

    @SuppressWarnings("unchecked")
    Combiner(ShuffleDependency<?, ?, ?> dependency, TaskContext context) {
        table = new Table(dependency.aggregator().get(), dependency.serializer(), context);
        metrics = context.taskMetrics();
    }

    /** The values that come back are of the aggregator's combined type. */
    @SuppressWarnings("unchecked")
    Iterator<Product2<K, V>> combine(Iterator<Product2<K, V>> records) {
        table.insertAll(records);
        Iterator<?> combined = table.iterator();
        return (Iterator<Product2<K, V>>)combined;
    }

    @Override
    public void close() {
        metrics.incMemoryBytesSpilled(table.memoryBytesSpilled());
        metrics.incDiskBytesSpilled(table.diskBytesSpilled());
        metrics.incPeakExecutionMemory(table.peakMemoryUsedBytes());
        table.releaseMemory();
    }

    /** A raw type, because javac rejects the generic signatures that it inherits from Scala. */
    @SuppressWarnings({"rawtypes", "serial", "unchecked"})
    private static final class Table extends ExternalAppendOnlyMap {
        Table(Aggregator aggregator, Serializer serializer, TaskContext context) {
            super(aggregator.createCombiner(), aggregator.mergeValue(), aggregator.mergeCombiners(),
                  serializer, SparkEnv.get().blockManager(), context,
                  SparkEnv.get().serializerManager());
        }

        /**
         * Like Spark's writer, it spills only when its own request for memory is refused. Another
         * consumer's request could come from a second thread, in the middle of an insertion.
         */
        @Override
        public boolean forceSpill() {
            return false;
        }
    }
}
