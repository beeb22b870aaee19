import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Parquet from Spark, through faro and back. Spark's filters trust the statistics and the index. */
final class Tables {
    /** Enough for several pages in a row group. */
    private static final int ROWS = 45000;

    private static final String[] COLUMNS = {
        "id",
        "concat('c', id % 3) country",
        "if(id % 11 = 0, null, concat(repeat('\u00e9', 40), id)) name",
        "timestamp_micros(hash(id) * 654321L) moment",
        "date_add(date'1960-01-01', int(id)) day",
        "cast((id - 20000) / 100 as decimal(9,2)) price",
        "cast((20000 - id) * 1000000007 as decimal(38,5)) wealth",
        "if(id = 77, double('NaN'), id / 7) score",
        "if(id % 5 = 0, null, named_struct('x', -id, 'tags', array(string(id), null))) box",
        "map(int(id % 4), array_repeat(id, int(id % 3))) lists",
    };

    private static final String[] FILTERS = {
        "true",
        "id = 20000",
        "country = 'c1' and name is null and id < 99",
        "name > concat(repeat('\u00e9', 40), 9990)",
        "moment < timestamp'1930-01-01'",
        "day between date'1969-12-30' and date'1970-01-02'",
        "price < -199.9",
        "wealth between -3000000000 and 3000000000",
        "score > 6428",
        "box.x < -44990",
    };

    static void test() throws Exception {
        try (SparkSession spark = Harness.local(Harness.conf())) {
            Harness.test("Parquet through sort and partition", () -> compare(spark));
        }
    }

    private static void compare(SparkSession spark) throws Exception {
        spark.conf().set("spark.sql.parquet.outputTimestampType", "INT96");
        Dataset<Row> rows = spark.range(0, ROWS, 1, 1).selectExpr(COLUMNS);
        rows.write().partitionBy("country").parquet(path("table"));
        Harness.faro("sort", "--by=id", "-o", path("sorted.parquet"), path("table"));
        Harness.faro("partition", "--partitioner=value", "--by=country", "--sort-by=wealth",
            "--row-group-size=500K", "-o", path("folders"), path("sorted.parquet"));

        Dataset<Row> sorted = spark.read().parquet(path("sorted.parquet"));
        Harness.expectEqual(spark.read().parquet(path("table")).schema(), sorted.schema(), "schema");
        Harness.expectRows(Harness.rows(rows.select("id"), "ORDER BY id"),
            Harness.rows(sorted.select("id"), "ORDER BY id"));
        List<String> expected = digests(rows);
        Harness.expect(expected.stream().noneMatch(row -> row.endsWith(",0,null]")), "an idle filter");
        Harness.expectRows(expected, digests(sorted));
        Harness.expectRows(expected, digests(spark.read().parquet(path("folders"))));
    }

    /** For each filter, the count and a checksum of the rows that pass it. */
    private static List<String> digests(Dataset<Row> table) {
        String columns = Stream.of(table.columns()).sorted().collect(joining(","));
        String checksum = "sum(crc32(to_json(struct(" + columns + ")) || unix_micros(moment)))";
        return Stream.of(FILTERS)
            .map(filter -> filter + table.where(filter).selectExpr("0", "count(*)", checksum).first())
            .toList();
    }

    private static String path(String name) {
        return Harness.SCRATCH.resolve(name).toString();
    }
}
