import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.executor.ShuffleReadMetrics;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;

/** What the tasks of some jobs reported, as the Spark UI gets it. */
final class Tally extends SparkListener {
    long maps, failures, records, bytes, writeNanos, diskSpilled, memorySpilled, peakMemory;
    /** Of reading. A merged block was pushed, and is counted among all `blocks` too. */
    long blocks, localMergedBlocks, remoteMergedBlocks, mergeFallbacks, remoteBytes;

    static Tally of(SparkSession spark, Harness.Body jobs) throws Exception {
        SparkContext context = spark.sparkContext();
        Tally tally = new Tally();
        settle(context);
        context.addSparkListener(tally);
        try {
            jobs.run();
            settle(context);
        } finally {
            context.removeSparkListener(tally);
        }
        return tally;
    }

    private static void settle(SparkContext context) throws TimeoutException {
        context.listenerBus().waitUntilEmpty(300_000);
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd end) {
        TaskMetrics task = end.taskMetrics();
        if (task != null && end.taskInfo().successful())
            add(task.shuffleReadMetrics());
        if (end.taskInfo().failed()) {
            failures++;
        } else if (task != null && end.taskType().equals("ShuffleMapTask")) {
            maps++;
            records += task.shuffleWriteMetrics().recordsWritten();
            bytes += task.shuffleWriteMetrics().bytesWritten();
            writeNanos += task.shuffleWriteMetrics().writeTime();
            diskSpilled += task.diskBytesSpilled();
            memorySpilled += task.memoryBytesSpilled();
            peakMemory += task.peakExecutionMemory();
        }
    }

    private void add(ShuffleReadMetrics read) {
        blocks += read.totalBlocksFetched();
        localMergedBlocks += read.localMergedBlocksFetched();
        remoteMergedBlocks += read.remoteMergedBlocksFetched();
        mergeFallbacks += read.mergedFetchFallbackCount() + read.corruptMergedBlockChunks();
        remoteBytes += read.remoteBytesRead();
    }

    long mergedBlocks() {
        return localMergedBlocks + remoteMergedBlocks;
    }
}
