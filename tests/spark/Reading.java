import java.io.File;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** The cutting of shuffle blocks into rows, under Spark's fetcher. */
final class Reading {
    /** Of every size near that of the cutter's buffer, among short ones. */
    private static final String ROWS =
        "SELECT id, repeat(md5(string(id)), int(if(id % 50 = 0, 2030 + id / 50, id % 7))) "
        + "FROM range(0, 2000, 1, 3)";

    private Reading() {}

    static void test(SparkSession spark) {
        spark.conf().set("spark.sql.adaptive.enabled", false);
        Harness.test("rows of any size are cut in place", () -> sizes(spark));
        Harness.test("a damaged block is a fetch failure", () -> damaged(spark));
    }

    private static JavaRDD<InternalRow> rows(SparkSession spark, String sql) {
        return spark.sql(sql).queryExecution().toRdd().toJavaRDD();
    }

    private static JavaRDD<InternalRow> shuffled(SparkSession spark, String sql) {
        return rows(spark, "SELECT /*+ REPARTITION(2, id) */ * FROM (" + sql + ")");
    }

    /** Each row is read only after hasNext(), which must leave it alone. */
    private static List<Long> checksums(JavaRDD<InternalRow> rows) {
        return rows.<Long>mapPartitions(each -> {
            List<Long> sums = new ArrayList<>();
            for (boolean more = each.hasNext(); more;) {
                UnsafeRow row = (UnsafeRow)each.next();
                more = each.hasNext();
                CRC32 sum = new CRC32();
                sum.update(row.getBytes());
                sums.add(sum.getValue());
            }
            return sums.iterator();
        }).collect().stream().sorted().toList();
    }

    private static List<Long> expected(SparkSession spark) {
        return checksums(rows(spark, ROWS).map(InternalRow::copy));
    }

    private static void sizes(SparkSession spark) {
        JavaRDD<InternalRow> rows = shuffled(spark, ROWS);
        Harness.expect(expected(spark).equals(checksums(rows)), "the rows differ");
        List<Long> places = rows.map(row -> ((UnsafeRow)row).getBaseOffset()).collect();
        Harness.expect(places.stream().distinct().count() > 1, "Spark's own code cut the rows");
        Harness.expectEqual(99L, spark.range(99).select().repartition(2).queryExecution().toRdd()
                                     .count(), "rows without columns");
    }

    /** Spark then runs the map again. */
    private static void damaged(SparkSession spark) throws Exception {
        List<File> before = Host.files();
        JavaRDD<InternalRow> rows = shuffled(spark, ROWS);
        rows.count();
        File data = Host.files().stream()
                        .filter(file -> file.getName().endsWith(".data") && !before.contains(file))
                        .findFirst().orElseThrow();
        try (RandomAccessFile file = new RandomAccessFile(data, "rw")) {
            file.seek(file.length() / 3);
            file.write(new byte[40]);
        }
        List<Long> expected = expected(spark);
        Tally tally = Tally.of(
            spark, () -> Harness.expect(expected.equals(checksums(rows)), "the rows differ"));
        Harness.expect(tally.failures > 0 && tally.maps > 0, "no map ran again");
    }
}
