import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import scala.concurrent.Await;
import scala.concurrent.duration.Duration;

/** A job of tiny blocks through `faro serve`, with push and without, on two loopback hosts. */
public final class PushBench {
    private static final String USAGE = """
        make bench-push BENCH_FLAGS='[--size N] [--rounds N] [--json FILE]'

          --size N     the number of maps, and of partitions (2000)
          --rounds N   timed pairs of runs, after small ones that warm the JVMs (1)
          --json FILE  where every run's figures go, within the build directory (bench-push.json)

        Without push, half of the blocks are the other host's. With it, the map stage includes the
        pushing, and Spark runs a reducer where its merged file is, so it may fetch nothing.
        """;
    /** With hashing, this leaves 2% of the blocks empty. */
    private static final int ROWS_PER_BLOCK = 4;
    private static final int WARMING_SIZE = 200;

    /** The map stage ends when the last push is merged. */
    public record Run(boolean push, double mapSeconds, double reduceSeconds, long bytes,
                      long blocks, long mergedBlocks, long remoteBytes) {}

    private final List<Run> runs = new ArrayList<>();
    private int size = 2000, rounds = 1;
    private Path json = Harness.BUILD.resolve("bench-push.json");
    private SparkSession spark;

    private PushBench(String[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            switch (arguments[i]) {
                case "--size" -> size = Integer.parseInt(arguments[++i]);
                case "--rounds" -> rounds = Integer.parseInt(arguments[++i]);
                case "--json" -> json = Harness.BUILD.resolve(arguments[++i]);
                default -> {
                    System.out.print(USAGE);
                    System.exit(arguments[i].equals("--help") ? 0 : 2);
                }
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        new PushBench(arguments).runAll();
    }

    private static SparkConf conf() {
        return Pushes.use(Harness.faroConf())
            .set("spark.sql.adaptive.enabled", "false")
            .set("spark.executor.memory", "2g")
            .set("spark.executor.extraJavaOptions", "-XX:+UseSerialGC -Xms2g");
    }

    private void runAll() throws Exception {
        try (Standalone cluster = new Standalone(Security.NONE, true)) {
            spark = cluster.start(conf());
            System.out.printf("Spark %s, %d maps by %2$d partitions%n",
                              spark.version(), size);
            for (boolean push : new boolean[] {false, true})
                run(Math.min(size, WARMING_SIZE), push);
            for (int round = 0; round < rounds; round++)
                for (boolean push : new boolean[] {round % 2 == 1, round % 2 == 0})
                    report(run(size, push));
            System.out.printf("With push the reduce stage is %.2fx as fast, and the job %.2fx%n",
                              ratio(Run::reduceSeconds),
                              ratio(run -> run.mapSeconds + run.reduceSeconds));
            new ObjectMapper().writerWithDefaultPrettyPrinter().writeValue(
                json.toFile(), Map.of("spark", spark.version(), "size", size, "runs", runs));
            System.out.println("Wrote " + json);
        }
    }

    private Run run(int maps, boolean push) throws Exception {
        long rows = (long)maps * maps * ROWS_PER_BLOCK;
        String sql = "SELECT /*+ REPARTITION(%d, id) */ id FROM range(0, %d, 1, %1$d)";
        var exchange = (ShuffleExchangeExec)spark.sql(sql.formatted(maps, rows))
                           .queryExecution().executedPlan();
        ShuffleDependency<?, ?, ?> shuffle = exchange.shuffleDependency();
        shuffle.setShuffleMergeAllowed(push);
        double[] seconds = new double[2];
        Tally tally = Tally.of(spark, () -> {
            long began = System.nanoTime();
            Await.result(spark.sparkContext().submitMapStage(shuffle), Duration.Inf());
            long mapped = System.nanoTime();
            long sum = checksum(exchange.execute().toJavaRDD());
            seconds[0] = (mapped - began) / 1e9;
            seconds[1] = (System.nanoTime() - mapped) / 1e9;
            Harness.expectEqual(LongStream.range(0, rows).map(PushBench::mix).sum(), sum, "sum");
        });
        Harness.expectEqual(0L, tally.failures, "failed tasks");
        Harness.expectEqual(push, tally.mergedBlocks() > 0, "merged blocks were read");
        spark.sparkContext().cleaner().get().doCleanupShuffle(shuffle.shuffleId(), true);
        Harness.await("cleaning", () -> Harness.countFiles("shuffle(Merged)?_.*\\.data") == 0);
        return new Run(push, seconds[0], seconds[1], tally.bytes, tally.blocks,
                       tally.mergedBlocks(), tally.remoteBytes);
    }

    /** Not linear, so that lost and doubled rows do not cancel. */
    private static long mix(long id) {
        return Long.rotateLeft((id + 1) * 0x9e3779b97f4a7c15L, 31) * (2 * id + 1);
    }

    private static long checksum(JavaRDD<InternalRow> rows) {
        return rows.map(row -> mix(row.getLong(0))).fold(0L, Long::sum);
    }

    private void report(Run run) {
        if (runs.isEmpty())
            System.out.printf("%-8s %9s %9s %10s %10s %10s %10s%n", "", "map", "reduce", "blocks",
                              "merged", "written", "fetched");
        runs.add(run);
        System.out.printf("%-8s %7.1f s %7.1f s %10d %10d %7.1f MB %7.1f MB%n",
                          run.push ? "push" : "no push", run.mapSeconds, run.reduceSeconds,
                          run.blocks, run.mergedBlocks, run.bytes / 1e6, run.remoteBytes / 1e6);
    }

    private double ratio(ToDoubleFunction<Run> seconds) {
        return median(false, seconds) / median(true, seconds);
    }

    private double median(boolean push, ToDoubleFunction<Run> figure) {
        return SparkBench.median(runs.stream().filter(run -> run.push == push).toList(), figure);
    }
}
