import java.util.List;
import org.apache.spark.sql.SparkSession;

/** Tables and queries in the shape of TPC-H's. Results cannot be compared with its own. */
final class Warehouse {
    /** Its answer is in the order of its first `orderedColumns`. */
    record Query(String name, int orderedColumns, String sql) {}

    private static final String REVENUE = "sum(l_price * (1 - l_discount))";

    static final List<Query> QUERIES = List.of(
        new Query("tpch-q1", 2, """
            SELECT l_flag, l_status, sum(l_quantity), %s, avg(l_discount), count(*) FROM lineitem
            WHERE l_shipped <= date'1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""".formatted(REVENUE)),
        new Query("tpch-q3", 3, """
            SELECT %s, o_date, l_order FROM customer JOIN orders ON c_key = o_customer
            JOIN lineitem ON l_order = o_key
            WHERE c_segment = 'segment 1' AND o_date < date'1995-03-15'
              AND l_shipped > date'1995-03-15'
            GROUP BY 2, 3 ORDER BY 1 DESC, 2, 3 LIMIT 10""".formatted(REVENUE)),
        new Query("tpch-q5", 2, """
            SELECT %s, n_name FROM customer JOIN orders ON c_key = o_customer
            JOIN lineitem ON l_order = o_key
            JOIN supplier ON l_supplier = s_key AND c_nation = s_nation
            JOIN nation ON s_nation = n_key WHERE n_region = 2 AND year(o_date) = 1994
            GROUP BY 2 ORDER BY 1 DESC, 2""".formatted(REVENUE)),
        new Query("tpch-q9", 2, """
            SELECT n_name, year(o_date), %s - sum(ps_cost * l_quantity) FROM part
            JOIN lineitem ON p_key = l_part JOIN supplier ON s_key = l_supplier
            JOIN partsupp ON ps_supplier = l_supplier AND ps_part = l_part
            JOIN orders ON o_key = l_order JOIN nation ON s_nation = n_key
            WHERE p_name LIKE '%%A7%%' GROUP BY 1, 2 ORDER BY 1, 2 DESC""".formatted(REVENUE)),
        new Query("tpch-q10", 2, """
            SELECT %s, c_key, c_name, c_balance, n_name, c_comment FROM customer
            JOIN orders ON c_key = o_customer JOIN lineitem ON l_order = o_key
            JOIN nation ON c_nation = n_key
            WHERE o_date BETWEEN date'1993-10-01' AND date'1993-12-31' AND l_flag = 'R'
            GROUP BY 2, 3, 4, 5, 6 ORDER BY 1 DESC, 2 LIMIT 20""".formatted(REVENUE)),
        new Query("tpch-q13", 2, """
            SELECT count(*), placed FROM (
                SELECT count(o_key) placed FROM customer
                LEFT JOIN orders ON c_key = o_customer AND o_comment NOT LIKE '%AB%CD%'
                GROUP BY c_key)
            GROUP BY 2 ORDER BY 1 DESC, 2 DESC"""),
        new Query("tpch-q18", 3, """
            SELECT o_total, o_date, o_key, c_name, sum(l_quantity) FROM customer
            JOIN orders ON c_key = o_customer JOIN lineitem ON o_key = l_order
            WHERE o_key IN (SELECT l_order FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 180)
            GROUP BY 1, 2, 3, 4 ORDER BY 1 DESC, 2, 3 LIMIT 100"""));

    private Warehouse() {}

    /** SQL for a number below `bound` that depends on `seed` and `salt`. */
    static String draw(String seed, int salt, long bound) {
        return "pmod(xxhash64(" + seed + ", " + salt + "), " + bound + ")";
    }

    private static String money(int salt, long cents) {
        return "cast(" + draw("id", salt, cents) + " / 100 AS decimal(12,2))";
    }

    private static String date(String order, String delay) {
        return "date_add(date'1992-01-01', int(" + draw(order, 1, 2400) + " + " + delay + "))";
    }

    /** At a `size` of 1, as at TPC-H's scale factor of 1, there are 6 million line items. */
    static void generate(SparkSession spark, double size) {
        long suppliers = Math.max(4, (long)(10_000 * size)), parts = 20 * suppliers,
             customers = 15 * suppliers, orders = 10 * customers;
        String text = "concat(hex(xxhash64(id)), ' ', hex(xxhash64(-id)))";
        String supplier = "(%s + id %% 4 * " + suppliers / 4 + ") %% " + suppliers;
        String part = draw("id", 2, parts);
        table(spark, "nation", 25, "id n_key", "concat('nation ', id) n_name", "id % 5 n_region");
        table(spark, "supplier", suppliers, "id s_key", draw("id", 3, 25) + " s_nation");
        table(spark, "part", parts, "id p_key", text + " p_name");
        table(spark, "partsupp", 4 * parts, "id div 4 ps_part",
              supplier.formatted("id div 4") + " ps_supplier", money(4, 100_000) + " ps_cost");
        table(spark, "customer", customers, "id c_key", "concat('Customer#', id) c_name",
              draw("id", 5, 25) + " c_nation", money(6, 1_000_000) + " c_balance",
              "concat('segment ', " + draw("id", 7, 5) + ") c_segment", text + " c_comment");
        table(spark, "orders", orders, "id o_key", draw("id", 8, customers) + " o_customer",
              date("id", "0") + " o_date", money(9, 50_000_000) + " o_total", text + " o_comment");
        table(spark, "lineitem", 4 * orders, "id div 4 l_order", part + " l_part",
              supplier.formatted(part) + " l_supplier",
              "cast(1 + " + draw("id", 10, 50) + " AS decimal(12,2)) l_quantity",
              money(11, 10_000_000) + " l_price", money(12, 11) + " l_discount",
              "elt(int(1 + " + draw("id", 13, 3) + "), 'A', 'N', 'R') l_flag",
              "if(id % 2 = 0, 'F', 'O') l_status",
              date("id div 4", draw("id", 14, 120)) + " l_shipped");
    }

    /** Writes it as Parquet, and makes a view of that. */
    static void table(SparkSession spark, String name, long rows, String... columns) {
        String path = Harness.SCRATCH.resolve(name).toString();
        spark.range(rows).selectExpr(columns).write().mode("overwrite").parquet(path);
        spark.read().parquet(path).createOrReplaceTempView(name);
    }
}
