import java.util.List;
import org.apache.spark.sql.SparkSession;

/** Two executors give the answers of stock Spark. */
public final class ClusterTest {
    public static void main(String[] arguments) {
        Harness.run(() -> {
            String sql = "SELECT id % 100, count(*) FROM range(0, 10000, 1, 4) GROUP BY 1";
            List<String> expected = Harness.stockAnswers(List.of(sql)).get(sql);
            SparkSession spark = Harness.cluster(Harness.conf());
            Harness.test("group-by", () -> Harness.expectRows(expected, Harness.answer(spark, sql)));
            spark.stop();
        });
    }
}
