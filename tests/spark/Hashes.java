import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.partition.HashPartitioner;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** faro partition --hash, against the partitions that Spark and Hadoop give the same keys. */
final class Hashes {
    private static final int PARTITIONS = 13, ROWS = 400;

    /** Each column's type, and its value in row `id`. Each is a key, and so are all together. */
    private static final String[][] COLUMNS = {
        {"string", "concat(repeat('x', id % 7), id, repeat('\u00e9', id % 2))"},
        {"boolean", "id % 3 = 0"},
        {"short", "id * 50 - 9000"},
        {"int", "hash(id)"},
        {"long", "xxhash64(id)"},
        {"float", "case id when 1 then 'NaN' when 2 then '-0.0' else string(hash(id) / 7e3) end"},
        {"double", "case id when 1 then '-Infinity' else string(pow(-1.7, id - 200)) end"},
        {"date", "date_add(date'1960-01-01', int(id * 37))"},
        {"timestamp", "timestamp_micros(hash(id) * 654321L)"},
        {"decimal(9,2)", "hash(id) / 1000"},
        {"decimal(38,5)", "decimal(hash(id) % 1000) * decimal(pow(7, id % 11)) * 123456789012.345"},
    };

    static void test() throws Exception {
        try (SparkSession spark = Harness.local(Harness.conf())) {
            Harness.test("--hash spark and --hash hadoop", () -> compare(spark));
        }
    }

    /** A row holds its keys, and then the partition that Spark gives each. */
    private static void compare(SparkSession spark) throws Exception {
        List<String> values = new ArrayList<>(), keys = new ArrayList<>(), types = new ArrayList<>();
        for (int i = 0; i < COLUMNS.length; i++) {
            values.add(String.format("if(id %% 50 = %d, null, cast(%s as %s)) k%d", 20 + i,
                COLUMNS[i][1], COLUMNS[i][0], i));
            keys.add("k" + i);
            types.add(COLUMNS[i][0]);
        }
        keys.add(String.join(",", keys));
        types.add(String.join(",", types));
        Dataset<Row> rows = spark.range(0, ROWS, 1, 1).selectExpr(values.toArray(new String[0]));
        for (int i = 0; i < keys.size() - 1; i++)
            rows = rows.withColumn("p" + i, functions.expr("pmod(hash(k" + i + "), " + PARTITIONS + ")"));
        String all = keys.get(keys.size() - 1);
        rows = rows.repartition(PARTITIONS, Stream.of(all.split(",")).map(functions::col)
                .toArray(org.apache.spark.sql.Column[]::new))
            .withColumn("p" + COLUMNS.length, functions.spark_partition_id());
        Path csv = Harness.SCRATCH.resolve("hashes");
        rows.write().option("header", true)
            .option("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX").csv(csv.toString());

        for (int i = 0; i < keys.size(); i++) {
            int column = COLUMNS.length + i;
            expectPartitions(csv, fields -> Integer.parseInt(fields[column]),
                "--hash=spark", "--by=" + keys.get(i), "--hash-types=" + types.get(i));
        }
        expectPartitions(csv,
            fields -> new HashPartitioner<Text, Text>().getPartition(new Text(fields[0]), null, PARTITIONS),
            "--hash=hadoop", "--by=k0");
    }

    private static void expectPartitions(Path input, ToIntFunction<String[]> expected, String... options)
        throws Exception {
        Path output = Files.createTempDirectory(Harness.SCRATCH, "parts");
        List<String> arguments = new ArrayList<>(List.of(
            "partition", "--files", "-n" + PARTITIONS, "-o", output.toString(), input.toString()));
        arguments.addAll(List.of(options));
        Harness.faro(arguments.toArray(new String[0]));
        int count = 0;
        for (int partition = 0; partition < PARTITIONS; partition++) {
            List<String> lines = Files.readAllLines(output.resolve(String.format("part-%05d.csv", partition)));
            for (String line : lines.subList(1, lines.size())) {
                Harness.expectEqual(expected.applyAsInt(line.split(",", -1)), partition,
                    String.join(" ", options) + " of " + line);
                count++;
            }
        }
        Harness.expectEqual(ROWS, count, "rows");
    }
}
