package org.apache.spark.shuffle.faro;

import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.internal.config.package$;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.BlockingOperatorWithCodegen;
import org.apache.spark.sql.execution.CodegenSupport;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.GenerateExec;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SortPrefixUtils;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.BaseJoinExec;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/** For spark.sql.extensions: puts FaroSort in the place of the sorts that it can speed up. */
public final class FaroExtensions extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
    private static final String ENABLED = "spark.shuffle.faro.sort.enabled";
    private static final Logger LOG = LoggerFactory.getLogger(FaroSort.class);

    /**
     * Of the hooks, only this one comes after Spark has added the sorts of joins and windows, both
     * with and without adaptive execution.
     */
    @Override
    public BoxedUnit apply(SparkSessionExtensions extensions) {
        extensions.injectColumnar(session -> new ColumnarRule() {
            @Override
            public Rule<SparkPlan> preColumnarTransitions() {
                return new ReplaceSorts();
            }
        });
        return BoxedUnit.UNIT;
    }

    private static final class ReplaceSorts extends Rule<SparkPlan> {
        @Override
        public SparkPlan apply(SparkPlan plan) {
            String enabled = conf().getConfString(ENABLED, "true").trim();
            if (enabled.equalsIgnoreCase("false"))
                return plan;
            if (!enabled.equalsIgnoreCase("true"))
                throw new IllegalArgumentException(ENABLED + " is " + enabled +
                                                   ", but must be true or false");
            return replaceAll(plan);
        }

        private SparkPlan replaceAll(SparkPlan plan) {
            SparkPlan node = plan.mapChildren(this::replaceAll);
            if (!(node instanceof SortExec sort))
                return node;
            List<SortOrder> order = Seqs.get(sort, "sortOrder");
            if (conf().enableRadixSort() && order.size() == 1 &&
                SortPrefixUtils.canSortFullyWithPrefix(order.get(0))) {
                LOG.info("The sort by {} stays with Spark: its radix sort is faster", order);
                return sort;
            }
            String obstacle = obstacle(order, sort.child());
            if (obstacle != null) {
                LOG.warn("The sort by {} stays with Spark: {}", order, obstacle);
                return sort;
            }
            FaroSort ours = new FaroSort(Seqs.of(order), sort.global(), sort.child());
            ours.copyTagsFrom(sort);
            return ours;
        }

        private static String obstacle(List<SortOrder> order, SparkPlan child) {
            var encryption = package$.MODULE$.IO_ENCRYPTION_ENABLED();
            if ((Boolean)SparkEnv.get().conf().get(encryption))
                return encryption.key() + " is true, and faro does not encrypt its spills";
            for (SortOrder key : order) {
                if (!SortKeys.canEncode(key.dataType()))
                    return "a key is of type " + key.dataType().simpleString();
                if (!key.deterministic())
                    return "a key is not deterministic";
            }
            return multipliesRows(child) ? "its rows come straight from a join or an explode"
                                         : null;
        }

        /**
         * Spark's sort is part of the generated code, and takes such rows one by one. For FaroSort,
         * Spark would first buffer all the rows made from one input row, on the heap, unspillable.
         */
        private static boolean multipliesRows(SparkPlan node) {
            if (!(node instanceof CodegenSupport) || node instanceof BlockingOperatorWithCodegen)
                return false;
            return node instanceof GenerateExec || node instanceof BaseJoinExec ||
                Seqs.<SparkPlan>get(node, "children")
                    .stream()
                    .anyMatch(ReplaceSorts::multipliesRows);
        }
    }
}
