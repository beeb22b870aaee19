package org.apache.spark.shuffle.faro;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskEndReason;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.scheduler.OutputCommitCoordinator;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Chooses the shuffle services that merge a shuffle's blocks, which only YARN's back end would do.
 *
 * <p>The scheduler tells its commit coordinator of each stage just before it asks for mergers, and
 * of each task's end, on its own thread. So this class wraps the coordinator. That needs no lock,
 * and is never late, as a listener could be. The shuffle's registration is too early: Spark clears
 * the mergers after it, and again when it reruns a stage whose output is not repeatable.
 */
final class Mergers extends OutputCommitCoordinator {
    private static final Logger LOG = LoggerFactory.getLogger(Mergers.class);
    private static final long PAUSE_NANOS = 100_000_000;

    private final SparkContext context;
    private final DAGScheduler scheduler;
    private final OutputCommitCoordinator coordinator;
    private final int leastHosts;
    private long askedNanos = System.nanoTime() - PAUSE_NANOS;

    private Mergers(SparkContext context) {
        super(context.conf(), true);
        this.context = context;
        scheduler = context.dagScheduler();
        coordinator = scheduler.outputCommitCoordinator();
        leastHosts = context.conf().getInt("spark.shuffle.push.mergersMinStaticThreshold", 1);
    }

    /** Must precede the submission of the first shuffle. Calling it again does nothing. */
    static synchronized void install(SparkContext context) {
        DAGScheduler scheduler = context.dagScheduler();
        if (scheduler.outputCommitCoordinator() instanceof Mergers)
            return;
        // The tracker read the configuration before there was a shuffle manager.
        Internals.setField(context.env().mapOutputTracker(), "pushBasedShuffleEnabled", true);
        if (!PushSettings.isYarn(context.conf()))
            Internals.setField(scheduler, "outputCommitCoordinator", new Mergers(context));
    }

    @Override
    public void stageStart(int stage, int maxPartition) {
        coordinator.stageStart(stage, maxPartition);
        assignMergers(stage, 0);
    }

    /** A stage may start before its executors. Its later maps ask the tracker for the mergers. */
    @Override
    public void taskCompleted(int stage, int stageAttempt, int partition, int attempt,
                              TaskEndReason reason) {
        coordinator.taskCompleted(stage, stageAttempt, partition, attempt, reason);
        assignMergers(stage, 1);
    }

    @Override
    public void stageEnd(int stage) {
        coordinator.stageEnd(stage);
    }

    /** `endingMaps` are done, though the scheduler has yet to count them. */
    private void assignMergers(int stageId, int endingMaps) {
        Option<Stage> found = scheduler.stageIdToStage().get(stageId);
        if (found.isEmpty() || !(found.get() instanceof ShuffleMapStage stage))
            return;
        ShuffleDependency<?, ?, ?> shuffle = stage.shuffleDep();
        if (!shuffle.shuffleMergeAllowed() || shuffle.shuffleMergeEnabled() ||
            shuffle.isShuffleMergeFinalizedMarked() || !scheduler.runningStages().contains(stage) ||
            stage.numAvailableOutputs() + endingMaps >= stage.numPartitions())
            return;
        // Asking holds up the scheduler, so it is not done for each of many short maps.
        if (endingMaps > 0 && System.nanoTime() - askedNanos < PAUSE_NANOS)
            return;
        askedNanos = System.nanoTime();
        try {
            askForHosts(shuffle);
        } catch (Exception failure) { // on this thread it would stop the application
            LOG.warn("Shuffle {} goes on without mergers", shuffle.shuffleId(), failure);
        }
    }

    private void askForHosts(ShuffleDependency<?, ?, ?> shuffle) {
        // Asking for 0 returns the hosts that have an executor now, and no former ones.
        var mergers = (scala.collection.Seq<?>)Seqs.call(
            context.env().blockManager().master(), "getShufflePushMergerLocations", 0,
            ((TaskSchedulerImpl)context.taskScheduler()).excludedNodes());
        if (mergers.isEmpty() || mergers.size() < leastHosts)
            return;
        Seqs.call(shuffle, "setMergerLocs", mergers);
        // Spark's cleaner finds them here, and has them remove the merged files.
        Seqs.call(context.env().mapOutputTracker(), "registerShufflePushMergerLocations",
                  shuffle.shuffleId(), mergers);
    }
}
