package org.apache.spark.shuffle.faro;

import java.io.Serializable;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.physical.Distribution;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import scala.collection.Iterator;
import scala.collection.immutable.Map;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction1;

/**
 * The plan node that takes the place of SortExec. It holds one, for its properties and metrics and
 * to fall back on. It cannot extend it, as the constructor differs between releases of Scala.
 */
@SuppressWarnings("serial") // Scala's Seq does not declare that it is serializable
public final class FaroSort extends SparkPlan implements UnderEitherScala {
    private static final long serialVersionUID = 1;

    private final Seq<SortOrder> order;
    private final Seq<SparkPlan> children;
    private final SortExec sparkSort;
    /** In a task's own copy of the plan, the partition that is being sorted. */
    private transient SortedRows rows;

    /** Spark copies a node by giving its constructor the elements of productElement(). */
    public FaroSort(scala.collection.Seq<SortOrder> order, boolean global, SparkPlan child) {
        this.order = order instanceof Seq<SortOrder> same ? same : Seqs.of(Seqs.items(order));
        children = Seqs.of(List.of(child));
        sparkSort = Seqs.construct(SortExec.class, this.order, global, child, 0);
    }

    @Override
    public RDD<InternalRow> doExecute() {
        metrics(); // Spark makes them on first use, which must be on the driver
        return sparkSort.child().execute().mapPartitionsInternal(
            new SortPartition(), false, ClassTag$.MODULE$.apply(InternalRow.class));
    }

    private final class SortPartition
        extends AbstractFunction1<Iterator<InternalRow>, Iterator<InternalRow>>
        implements Serializable {
        private static final long serialVersionUID = 1;

        private final SortKeys keys = new SortKeys(Seqs.items(order), Seqs.items(output()));
        private final int fieldCount = output().size();

        @Override
        public Iterator<InternalRow> apply(Iterator<InternalRow> input) {
            rows = new SortedRows(sparkSort, keys, fieldCount, input);
            return rows;
        }
    }

    /** A join calls this once it needs no more rows. */
    @Override
    public void cleanupResources() {
        if (rows != null)
            rows.close();
        super.cleanupResources();
    }

    @Override
    public Map<String, SQLMetric> metrics() {
        return sparkSort.metrics();
    }

    @Override
    public Seq<Attribute> output() {
        return Seqs.of(Seqs.get(sparkSort, "output"));
    }

    @Override
    public Seq<SortOrder> outputOrdering() {
        return order;
    }

    @Override
    public Partitioning outputPartitioning() {
        return sparkSort.outputPartitioning();
    }

    @Override
    public Seq<Distribution> requiredChildDistribution() {
        return Seqs.of(Seqs.get(sparkSort, "requiredChildDistribution"));
    }

    @Override
    public Seq<SparkPlan> children() {
        return children;
    }

    @Override
    public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> others) {
        return new FaroSort(order, sparkSort.global(), others.head());
    }

    @Override
    public SparkPlan
    withNewChildrenInternal(scala.collection.immutable.IndexedSeq<SparkPlan> others) {
        return new FaroSort(order, sparkSort.global(), others.head());
    }

    @Override
    public int productArity() {
        return 3;
    }

    @Override
    public Object productElement(int index) {
        return List.of(order, sparkSort.global(), sparkSort.child()).get(index);
    }

    @Override
    public String productPrefix() {
        return "FaroSort";
    }

    @Override
    public boolean canEqual(Object other) {
        return other instanceof FaroSort;
    }

    /** Spark reuses an exchange or a subquery whose plan equals another's. */
    @Override
    public boolean equals(Object other) {
        return other instanceof FaroSort sort && sparkSort.equals(sort.sparkSort);
    }

    @Override
    public int hashCode() {
        return sparkSort.hashCode();
    }
}
