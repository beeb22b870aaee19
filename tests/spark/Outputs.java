import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.Checksum;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.shuffle.checksum.ShuffleChecksumHelper;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.apache.spark.storage.ShuffleBlockId;
import scala.concurrent.Await;
import scala.concurrent.duration.Duration;

/** One map's files and figures, from faro's writer and from Spark's. */
final class Outputs {
    private static final int ROWS = 30000;
    private static final boolean BEFORE_4_1 =
        org.apache.spark.package$.MODULE$.SPARK_VERSION().matches("(3|4\\.0)\\..*");
    private static final String CODEC = "spark.io.compression.codec";
    private static final String LEVEL = "spark.io.compression.zstd.level";
    static final String FORCE_SPILL = "spark.shuffle.spill.numElementsForceSpillThreshold";

    /** `segments` are decompressed. */
    private record Output(List<ByteBuffer> segments, long dataSize, Object rowChecksum,
                          Tally tally) {}

    private Outputs() {}

    static void test() {
        compare("lz4, ADLER32, 200 partitions", 200, "ADLER32");
        compare("lz4, CRC32, 2,000 partitions", 2000, "CRC32");
        compare("lz4, no checksum, 20,000 partitions", 20000, null);
        compare("no codec", 7, "ADLER32", "spark.shuffle.compress", "false");
        compare("zstd", 7, "CRC32", CODEC, "zstd");
        compareCodec("snappy", CODEC, "snappy");
        compareCodec("zstd at level 9", CODEC, "zstd", LEVEL, "9");
        compareCodec("zstd below its least level", CODEC, "zstd", LEVEL, "-999999");
        Combining.test();
        if (BEFORE_4_1) {
            Harness.skip("CRC32C and the row checksum", "they need Spark 4.1");
            return;
        }
        compare("CRC32C and the row checksum", 7, "CRC32C",
                "spark.sql.shuffle.orderIndependentChecksum.enabled", "true");
    }

    private static void compare(String name, int partitions, String checksum, String... setting) {
        Harness.test(name, () -> {
            Output stock = write(Harness.conf(), partitions, checksum, setting);
            Output ours = write(Harness.faroConf(), partitions, checksum, setting);
            Harness.expect(stock.segments.equals(ours.segments), "the segments differ");
            Harness.expectEqual(stock.dataSize, ours.dataSize, "the exchange's data size");
            Harness.expectEqual(stock.rowChecksum, ours.rowChecksum, "the row checksum");
            Harness.expect(name.contains("row checksum") != ours.rowChecksum.equals(0L),
                           "the row checksum is " + ours.rowChecksum);
            Harness.expectEqual((long)ROWS, ours.tally.records, "records written");
            Harness.expect(ours.tally.bytes <= stock.tally.bytes * 1.05,
                           ours.tally.bytes + " bytes, for Spark's " + stock.tally.bytes);
            Harness.expect(ours.tally.writeNanos > 0 && ours.tally.peakMemory > 0, "no metrics");
            Harness.expectEqual(0L, ours.tally.diskSpilled + ours.tally.memorySpilled, "spills");
        });
    }

    /** The size shows the level. Spills leave several streams in a segment. */
    private static void compareCodec(String name, String... setting) {
        Harness.test(name + ", with and without spills", () -> {
            Output stock = write(Harness.conf(), 7, "CRC32", setting);
            for (boolean spills : new boolean[] {false, true}) {
                SparkConf conf = Harness.faroConf().set(FORCE_SPILL, "" + ROWS / (spills ? 3 : 1));
                Output ours = write(conf, 7, "CRC32", setting);
                Harness.expect(stock.segments.equals(ours.segments), "the segments differ");
                Harness.expect(Math.abs(ours.tally.bytes - stock.tally.bytes) <
                                   stock.tally.bytes * 0.05,
                               ours.tally.bytes + " bytes, for Spark's " + stock.tally.bytes);
                Harness.expectEqual(spills, ours.tally.diskSpilled > 0, "whether it spilled");
            }
        });
    }

    private static Output write(SparkConf conf, int partitions, String checksum, String... setting)
        throws Exception {
        conf.set("spark.sql.adaptive.enabled", "false")
            .set("spark.shuffle.checksum.enabled", "" + (checksum != null))
            .set("spark.shuffle.checksum.algorithm", checksum == null ? "CRC32" : checksum);
        for (int i = 0; i < setting.length; i += 2)
            conf.set(setting[i], setting[i + 1]);
        SparkSession spark = Harness.local(conf);
        try {
            Dataset<Row> rows = spark.sql(
                "SELECT id, hash(id) % 999, substr(md5(string(id % 500)), int(id % 33)), "
                + "repeat('ab', int(id % 4 * 9)) FROM range(0, " + ROWS + ", 1, 1)");
            ShuffleExchangeExec exchange =
                (ShuffleExchangeExec)rows.repartition(partitions, rows.col("id"))
                    .queryExecution()
                    .executedPlan();
            ShuffleDependency<?, ?, ?> shuffle = exchange.shuffleDependency();
            Tally tally = Tally.of(
                spark,
                () -> Await.result(spark.sparkContext().submitMapStage(shuffle), Duration.Inf()));
            Harness.expectEqual(checksum == null ? 2 : 3, Host.files().size(), "files");
            Harness.expectEqual(tally.bytes, (long)read(".data").length, "bytes written");
            return new Output(segments(partitions, checksum),
                              exchange.metrics().apply("dataSize").value(), rowChecksum(shuffle),
                              tally);
        } finally {
            spark.stop();
        }
    }

    private static byte[] read(String suffix) throws IOException {
        File file =
            Host.files().stream().filter(each -> each.getName().endsWith(suffix)).findAny().get();
        return Files.readAllBytes(file.toPath());
    }

    /** Checks each against its stored checksum. */
    private static List<ByteBuffer> segments(int partitions, String algorithm) throws IOException {
        byte[] data = read(".data");
        LongBuffer index = ByteBuffer.wrap(read(".index")).asLongBuffer();
        LongBuffer sums =
            algorithm == null ? null : ByteBuffer.wrap(read(algorithm)).asLongBuffer();
        Harness.expectEqual((long)data.length, index.get(partitions), "the last offset");
        List<ByteBuffer> segments = new ArrayList<>();
        for (int i = 0; i < partitions; i++) {
            byte[] stored = Arrays.copyOfRange(data, (int)index.get(i), (int)index.get(i + 1));
            if (sums != null) {
                Checksum sum = ShuffleChecksumHelper.getChecksumByAlgorithm(algorithm);
                sum.update(stored);
                Harness.expectEqual(sum.getValue(), sums.get(i), "checksum " + i);
            }
            segments.add(ByteBuffer.wrap(stored.length == 0 ? stored : decompress(stored)));
        }
        return segments;
    }

    private static byte[] decompress(byte[] stored) throws IOException {
        try (var plain = SparkEnv.get().serializerManager().wrapStream(
                 new ShuffleBlockId(0, 0, 0), new ByteArrayInputStream(stored))) {
            return plain.readAllBytes();
        }
    }

    private static Object rowChecksum(ShuffleDependency<?, ?, ?> shuffle) throws Exception {
        MapStatus status = ((MapOutputTrackerMaster)SparkEnv.get().mapOutputTracker())
                               .shuffleStatuses().apply(shuffle.shuffleId()).mapStatuses()[0];
        return BEFORE_4_1 ? 0L : MapStatus.class.getMethod("checksumValue").invoke(status);
    }
}
