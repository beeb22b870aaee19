package org.apache.spark.shuffle.faro;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Spark's sort shuffle with faro's writer. It is a subclass, not a wrapper, because Spark SQL
 * copies every row for any other manager.
 */
public final class FaroShuffleManager extends SortShuffleManager {
    private static final Logger LOG = LoggerFactory.getLogger(FaroShuffleManager.class);

    private final Settings settings;
    private final boolean pushes;
    /** The maps written for each shuffle. The superclass removes only those of its own writers. */
    private final Map<Integer, Set<Long>> maps = new ConcurrentHashMap<>();
    private final Set<Integer> explained = ConcurrentHashMap.newKeySet();

    public FaroShuffleManager(SparkConf conf) {
        super(conf);
        settings = new Settings(conf);
        pushes = PushSettings.apply(conf);
    }

    /** Runs once, on the driver, so a strict job fails before any task starts. */
    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId,
                                                   ShuffleDependency<K, V, C> dependency) {
        String obstacle = settings.obstacle(dependency);
        if (obstacle != null)
            fallBack(shuffleId, obstacle);
        if (pushes)
            Mergers.install(dependency.rdd().context());
        return super.registerShuffle(shuffleId, dependency);
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(ShuffleHandle handle, long mapId,
                                                TaskContext context,
                                                ShuffleWriteMetricsReporter metrics) {
        ShuffleDependency<?, ?, ?> dependency = ((BaseShuffleHandle<?, ?, ?>)handle).dependency();
        if (settings.obstacle(dependency) != null)
            return super.getWriter(handle, mapId, context, metrics);
        if (NativeLibrary.UNAVAILABLE != null) {
            fallBack(handle.shuffleId(), NativeLibrary.UNAVAILABLE);
            return super.getWriter(handle, mapId, context, metrics);
        }
        maps.computeIfAbsent(handle.shuffleId(), id -> ConcurrentHashMap.newKeySet()).add(mapId);
        return new FaroShuffleWriter<>(settings, shuffleBlockResolver(), dependency, mapId, context,
                                       metrics);
    }

    private void fallBack(int shuffleId, String why) {
        if (settings.strict)
            throw new UnsupportedOperationException("faro cannot write shuffle " + shuffleId +
                                                    ": " + why + "; unset " + Settings.STRICT +
                                                    " to leave it to Spark's writer");
        if (explained.add(shuffleId))
            LOG.warn("Shuffle {} goes to Spark's writer: {}", shuffleId, why);
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(ShuffleHandle handle, int startMap, int endMap,
                                                int startPartition, int endPartition,
                                                TaskContext context,
                                                ShuffleReadMetricsReporter metrics) {
        return super.getReader(ReadingHandles.of(handle), startMap, endMap, startPartition,
                               endPartition, context, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        explained.remove(shuffleId);
        Set<Long> written = maps.remove(shuffleId);
        if (written != null)
            written.forEach(mapId -> shuffleBlockResolver().removeDataByMap(shuffleId, mapId));
        return super.unregisterShuffle(shuffleId);
    }
}
