import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.shuffle.faro.SortAlone;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import scala.collection.Iterator;

/** SparkBench's cases for the sort: alone, in whole queries, and in queries like TPC-H's. */
final class SortBench {
    private static final long ALONE_ROWS = 1_500_000, QUERY_ROWS = 4_000_000;
    private static final double WAREHOUSE_SIZE = 0.75;
    private static final String[] SALES = {
        "concat('customer-', " + Warehouse.draw("id", 1, 1_000_000) + ") customer",
        "date_add(date'2020-01-01', int(" + Warehouse.draw("id", 2, 1500) + ")) day",
        "int(" + Warehouse.draw("id", 3, 200) + ") shop",
        Warehouse.draw("id", 4, 100_000) + " / 100 price",
        "concat('items/', hex(hash(id))) item",
        "id",
    };

    private final SparkBench bench;
    private final SparkSession spark;
    /** Of the case in hand. Each side's first run checks all of it, and later ones the count. */
    private Digest expected;
    private int runs;

    private interface Job {
        List<Digest> run(boolean checked) throws Exception;
    }

    SortBench(SparkBench bench, SparkSession spark) {
        this.bench = bench;
        this.spark = spark;
    }

    void run() throws Exception {
        spark.conf().set("spark.sql.shuffle.partitions", 200);
        spark.conf().set("spark.sql.adaptive.enabled", false);
        alone("string", 3, "customer");
        alone("random-string", 3, "hex(xxhash64(id))");
        alone("three-keys", 3, "shop", "day", "price");
        alone("number", 0, "int(" + Warehouse.draw("id", 1, 1_000_000) + ")");
        spark.conf().set("spark.sql.adaptive.enabled", true);
        queries();
        warehouse();
    }

    /** Every core has a task, so that faro's thread finds none idle. */
    private void alone(String name, double target, String... keys) throws Exception {
        String inMemory = "sorter-" + name, spilling = "sorter-spills-" + name;
        if (!bench.isChosen(inMemory) && !bench.isChosen(spilling))
            return;
        long rows = (long)(ALONE_ROWS * bench.scale);
        spark.range(0, rows, 1, 1).selectExpr(SALES).createOrReplaceTempView("generated");
        List<String> columns = new ArrayList<>(List.of(keys));
        for (String other : spark.table("generated").columns())
            if (!columns.contains(other))
                columns.add(other);
        String select = "SELECT " + String.join(", ", columns) + " FROM generated";
        Dataset<Row> table = spark.sql(select);
        table.queryExecution().toRdd().toJavaRDD().foreachPartition(
            input -> SortAlone.store(new Rows(input)));
        String order = String.join(", ", List.of("1", "2", "3").subList(0, keys.length));
        SparkPlan sort = spark.sql(select + " SORT BY " + order).queryExecution().sparkPlan();
        sort.metrics(); // they must be made on the driver
        Job job = checked -> sortOnEachCore((SortExec)sort, checked ? keys.length : -1);

        SparkConf conf = SparkEnv.get().conf();
        conf.set(SparkBench.MEMORY, "1g");
        bench.compare(inMemory, target, bench.rounds, conf, timed(job));
        conf.remove(SparkBench.MEMORY);
        conf.set(SparkBench.FORCE_SPILL, Long.toString(rows / SparkBench.SPILLS + 1));
        if (target > 0)
            bench.compare(spilling, target, bench.rounds, conf, timed(job));
        conf.remove(SparkBench.FORCE_SPILL);
    }

    private List<Digest> sortOnEachCore(SortExec sort, int orderedColumns) {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        int cores = context.defaultParallelism();
        boolean withFaro = EitherShuffleManager.faro != null;
        boolean spills = SparkEnv.get().conf().contains(SparkBench.FORCE_SPILL);
        return context.parallelize(Collections.nCopies(cores, 0), cores).map(none -> {
            Digest digest = digest(SortAlone.sort(sort, withFaro), sort.schema(), orderedColumns);
            Harness.expectEqual(spills, TaskContext.get().taskMetrics().diskBytesSpilled() > 0,
                                "the sort spilled");
            return digest;
        }).collect();
    }

    private void queries() throws Exception {
        List<Warehouse.Query> queries = List.of(
            new Warehouse.Query("query-join", 0,
                                "SELECT * FROM sales JOIN people USING (customer)"),
            new Warehouse.Query("query-window", 0,
                                "SELECT *, rank() OVER (PARTITION BY shop ORDER BY day, price) "
                                    + "FROM sales"),
            new Warehouse.Query("query-order-by", 2, "SELECT * FROM sales ORDER BY customer, day"));
        if (queries.stream().noneMatch(query -> bench.isChosen(query.name())))
            return;
        Warehouse.table(spark, "sales", (long)(QUERY_ROWS * bench.scale), SALES);
        Warehouse.table(spark, "people", (long)(1_000_000 * Math.min(bench.scale, 1)),
                        "concat('customer-', id * 7919 % 1000000) customer", "id % 7 kind");
        for (Warehouse.Query query : queries)
            bench.compare(query.name(), 1.5, bench.rounds, SparkEnv.get().conf(), timed(query));
    }

    /** Only the smallest tables are broadcast, as at a size that is worth a cluster. */
    private void warehouse() throws Exception {
        List<Warehouse.Query> queries =
            Warehouse.QUERIES.stream().filter(query -> bench.isChosen(query.name())).toList();
        if (queries.isEmpty())
            return;
        Warehouse.generate(spark, WAREHOUSE_SIZE * bench.scale);
        spark.conf().set(SparkBench.BROADCAST, (long)(256 * 1024 * bench.scale));
        double logs = 0;
        for (Warehouse.Query query : queries)
            logs += Math.log(bench.compare(query.name(), 1, (bench.rounds + 1) / 2,
                                           SparkEnv.get().conf(), timed(query)));
        spark.conf().set(SparkBench.BROADCAST, -1);
        bench.reportMean("tpch-geometric-mean", Math.exp(logs / queries.size()));
    }

    private Callable<SparkBench.Run> timed(Warehouse.Query query) {
        return timed(checked -> {
            Dataset<Row> result = spark.sql(query.sql());
            StructType schema = result.schema();
            int ordered = checked ? query.orderedColumns() : -1;
            return result.queryExecution().toRdd().toJavaRDD()
                .mapPartitions(rows -> List.of(digest(new Rows(rows), schema, ordered)).iterator())
                .collect();
        });
    }

    private static Digest digest(Iterator<InternalRow> rows, StructType schema, int ordered) {
        return ordered < 0 ? Digest.count(rows) : Digest.of(rows, schema, ordered);
    }

    private Callable<SparkBench.Run> timed(Job job) {
        runs = 0;
        return () -> {
            boolean checked = runs < 2;
            long began = now();
            Digest answer = Digest.join(job.run(checked));
            double seconds = (now() - began) / 1e9;
            if (runs++ == 0)
                expected = answer;
            Harness.expect(answer.rows() > 0, "an empty answer proves nothing");
            Harness.expectEqual(checked ? expected : new Digest(expected.rows(), 0, 0), answer,
                                "the answer");
            return new SparkBench.Run(seconds, 0);
        };
    }

    private long now() {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        return bench.cpu ? system.getProcessCpuTime() : System.nanoTime();
    }

    /** Scala's converters differ between its releases. */
    private static final class Rows extends scala.collection.AbstractIterator<InternalRow> {
        private final java.util.Iterator<InternalRow> rows;

        Rows(java.util.Iterator<InternalRow> rows) {
            this.rows = rows;
        }

        @Override
        public boolean hasNext() {
            return rows.hasNext();
        }

        @Override
        public InternalRow next() {
            return rows.next();
        }
    }
}
