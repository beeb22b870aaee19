import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.faro.FaroExtensions;
import org.apache.spark.shuffle.faro.FaroShuffleManager;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import scala.concurrent.Await;
import scala.concurrent.duration.Duration;

/**
 * Stock Spark against faro's writer and sort, with lz4. A ratio is the median of those of
 * alternating runs.
 */
public final class SparkBench {
    private static final String USAGE = """
        make bench-spark BENCH_FLAGS='[--rounds N] [--scale X] [--cpu] [--json FILE] [PATTERN]'

          --rounds N   timed pairs of runs for each case, after those that warm the JVM (5)
          --scale X    multiplies the rows; at 1 a map writes about 100 MB
          --cpu        for a busy machine: times the writer alone by its thread's CPU time, and the
                       cases sorter, query and tpch by the JVM's
          --json FILE  where every run's figures go, within the build directory (bench-spark.json)
          PATTERN      a regular expression for the start of the cases' names: writer, map, join,
                       group-by and sort-, which differ in the writer; sorter, query and tpch
        """;
    static final String FORCE_SPILL = "spark.shuffle.spill.numElementsForceSpillThreshold";
    static final String MEMORY = "spark.shuffle.faro.memory";
    static final String BROADCAST = "spark.sql.autoBroadcastJoinThreshold";
    static final int SPILLS = 4;
    private static final double NEVER_SLOWER = 1 / 1.05;

    private record Shape(String name, long rows, String columns) {}
    record Run(double seconds, long storedBytes) {}

    private static final String KEY = "pmod(xxhash64(id), 1000000)";
    private static final List<Shape> SHAPES = List.of(
        new Shape("narrow", 3_000_000, "id, " + KEY + " AS k"),
        new Shape("wide", 1_000_000,
                  "id, " + KEY + " AS k, pmod(hash(id), 100000) / 100 AS price, "
                      + "concat('customer-', " + KEY + ") AS customer, "
                      + "concat('catalogue/summer/items/', hex(hash(id))) AS item"));

    private final List<Map<String, Object>> results = new ArrayList<>();
    int rounds = 5;
    double scale = 1;
    boolean cpu;
    private Path json = Harness.BUILD.resolve("bench-spark.json");
    private Pattern chosen = Pattern.compile("");
    private SparkSession spark;

    private SparkBench(String[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            switch (arguments[i]) {
                case "--rounds" -> rounds = Integer.parseInt(arguments[++i]);
                case "--scale" -> scale = Double.parseDouble(arguments[++i]);
                case "--cpu" -> cpu = true;
                case "--json" -> json = Harness.BUILD.resolve(arguments[++i]);
                default -> chosen = Pattern.compile(arguments[i]);
            }
        }
        if (chosen.pattern().startsWith("-")) {
            System.out.print(USAGE);
            System.exit(chosen.pattern().equals("--help") ? 0 : 2);
        }
    }

    public static void main(String[] arguments) throws Exception {
        new SparkBench(arguments).runAll();
    }

    private void runAll() throws Exception {
        spark = Harness.local(Harness.conf()
                                  .setMaster("local[*]")
                                  .set("spark.shuffle.manager", "EitherShuffleManager")
                                  .set("spark.sql.extensions", FaroExtensions.class.getName())
                                  .set(BROADCAST, "-1"));
        int cores = spark.sparkContext().defaultParallelism();
        System.out.printf("Spark %s, %d cores%n%-30s %9s %9s %7s %7s%n", spark.version(), cores,
                          "case", "Spark", "faro", "ratio", "target");
        try {
            for (Shape shape : SHAPES) {
                for (int partitions : new int[] {200, 2000}) {
                    String suffix = "-" + shape.name + "-" + partitions;
                    spark.conf().set("spark.sql.shuffle.partitions", partitions);
                    spark.conf().set("spark.sql.adaptive.enabled", false);
                    writers(suffix, shape);
                    mapStages(suffix, shape, cores);
                    spark.conf().set("spark.sql.adaptive.enabled", true);
                    queries(suffix, shape, cores);
                }
            }
            new SortBench(this, spark).run();
            new ObjectMapper().writerWithDefaultPrettyPrinter().writeValue(
                json.toFile(), Map.of("spark", spark.version(), "cores", cores, "scale", scale,
                                      "writer_clock", cpu ? "cpu" : "wall", "cases", results));
            System.out.println("Wrote " + json);
        } finally {
            spark.stop();
        }
    }

    private long rows(Shape shape) {
        return (long)(shape.rows * scale);
    }

    private Dataset<Row> generate(Shape shape, long rows, int maps) {
        return spark.sql("SELECT " + shape.columns + " FROM range(0, " + rows + ", 1, " + maps +
                         ")");
    }

    /** Both writers spill after as many rows, but Spark's for 200 partitions never does. */
    private void writers(String suffix, Shape shape) throws Exception {
        Callable<Run> write = () -> {
            runMapStage(generate(shape, rows(shape), 1));
            long nanos = cpu ? EitherShuffleManager.cpuNanos : EitherShuffleManager.wallNanos;
            boolean spills = SparkEnv.get().conf().contains(FORCE_SPILL);
            if (EitherShuffleManager.faro != null)
                Harness.expectEqual(spills, EitherShuffleManager.spilledBytes > 0, "faro spilled");
            return new Run(nanos / 1e9, EitherShuffleManager.storedBytes);
        };
        SparkConf conf = SparkEnv.get().conf();
        EitherShuffleManager.alone = true;
        compare("writer" + suffix, 3, rounds, conf.clone().set(MEMORY, "1g"), write);
        conf.set(FORCE_SPILL, Long.toString(rows(shape) / SPILLS + 1));
        compare("writer-spills" + suffix, 3, rounds, conf, write);
        conf.remove(FORCE_SPILL);
        EitherShuffleManager.alone = false;
    }

    private void mapStages(String suffix, Shape shape, int cores) throws Exception {
        SparkConf conf = SparkEnv.get().conf();
        compare("map" + suffix, 1.5, rounds, conf,
                () -> runMapStage(generate(shape, rows(shape) * cores, cores)));
        if (!isChosen("map-parquet" + suffix))
            return;
        String path = Harness.SCRATCH.resolve("input").toString();
        generate(shape, rows(shape) * cores, cores).write().mode("overwrite").parquet(path);
        Dataset<Row> input = spark.read().parquet(path);
        compare("map-parquet" + suffix, 0, rounds, conf, () -> runMapStage(input));
    }

    /** Every column goes through the shuffle, and nearly every row. */
    private void queries(String suffix, Shape shape, int cores) throws Exception {
        Dataset<Row> table = generate(shape, rows(shape) * cores / 2, cores);
        table.createOrReplaceTempView("t");
        String rest =
            String.join(", ", List.of(table.columns()).subList(1, table.columns().length));
        Map<String, String> queries = new LinkedHashMap<>();
        queries.put("join", "SELECT * FROM t JOIN (SELECT id AS k, id % 7 AS kind "
                                + "FROM range(1000000)) USING (k)");
        queries.put("group-by", "SELECT " + rest + ", max(id) FROM t GROUP BY " + rest);
        queries.put("sort", "SELECT * FROM t ORDER BY k");
        for (Map.Entry<String, String> query : queries.entrySet()) {
            compare(query.getKey() + suffix, 1, (rounds + 1) / 2, SparkEnv.get().conf(), () -> {
                long began = System.nanoTime();
                spark.sql(query.getValue()).write().format("noop").mode("overwrite").save();
                return new Run((System.nanoTime() - began) / 1e9, 0);
            });
        }
    }

    private Run runMapStage(Dataset<Row> input) throws Exception {
        ShuffleExchangeExec exchange =
            (ShuffleExchangeExec)input.repartition(input.col("id")).queryExecution().executedPlan();
        var dependency = exchange.shuffleDependency();
        long began = System.nanoTime();
        Await.result(spark.sparkContext().submitMapStage(dependency), Duration.Inf());
        return new Run((System.nanoTime() - began) / 1e9, 0);
    }

    boolean isChosen(String name) {
        return chosen.matcher(name).lookingAt();
    }

    private Run runWith(FaroShuffleManager faro, Callable<Run> job) throws Exception {
        EitherShuffleManager.faro = faro;
        spark.conf().set("spark.shuffle.faro.sort.enabled", faro != null);
        EitherShuffleManager.removeShuffles();
        return job.call();
    }

    /** A `target` of 0 is none. Returns the ratio, or NaN for a case that was not chosen. */
    double compare(String name, double target, int pairs, SparkConf conf, Callable<Run> job)
        throws Exception {
        if (!isChosen(name))
            return Double.NaN;
        FaroShuffleManager faro =
            new FaroShuffleManager(conf.clone().set("spark.shuffle.faro.strict", "true"));
        List<Run[]> runs = new ArrayList<>();
        for (int pair = results.isEmpty() ? -3 : -1; pair < pairs; pair++) {
            Run[] both = new Run[2];
            for (int side : new int[] {pair & 1, ~pair & 1})
                both[side] = runWith(side == 0 ? null : faro, job);
            if (pair >= 0)
                runs.add(both);
        }
        report(name, target, runs);
        return ratio(runs);
    }

    private static double ratio(List<Run[]> runs) {
        return median(runs, pair -> pair[0].seconds / pair[1].seconds);
    }

    void reportMean(String name, double ratio) {
        results.add(Map.of("name", name, "ratio", ratio));
        System.out.printf("%-50s %6.2fx%n", name, ratio);
    }

    static <T> double median(List<T> runs, ToDoubleFunction<T> figure) {
        double[] sorted = runs.stream().mapToDouble(figure).sorted().toArray();
        return (sorted[sorted.length / 2] + sorted[(sorted.length - 1) / 2]) / 2;
    }

    private void report(String name, double target, List<Run[]> runs) {
        double ratio = ratio(runs);
        Map<String, Object> result = new LinkedHashMap<>();
        result.put("name", name);
        result.put("spark_seconds", runs.stream().map(pair -> pair[0].seconds).toList());
        result.put("faro_seconds", runs.stream().map(pair -> pair[1].seconds).toList());
        result.put("ratio", ratio);
        result.put("target", target == 0 ? null : target);
        results.add(result);
        boolean missed = ratio < (target == 1 ? NEVER_SLOWER : target);
        System.out.printf("%-30s %7.3f s %7.3f s %6.2fx %7s %s%n", name,
                          median(runs, pair -> pair[0].seconds),
                          median(runs, pair -> pair[1].seconds), ratio,
                          target == 0 ? "" : target + "x", missed ? "MISSED" : "");

        long stock = runs.get(0)[0].storedBytes, ours = runs.get(0)[1].storedBytes;
        if (stock == 0)
            return;
        double excess = 100.0 * (ours - stock) / stock;
        result.put("row_bytes", EitherShuffleManager.rowBytes);
        result.put("spark_bytes", stock);
        result.put("faro_bytes", ours);
        System.out.printf("%-30s %6.1f MB %6.1f MB %+6.1f%% %7s %s%n",
                          "  bytes, of " + EitherShuffleManager.rowBytes + "-byte rows",
                          stock / 1e6, ours / 1e6, excess, "+5%", excess > 5 ? "MISSED" : "");
    }
}
