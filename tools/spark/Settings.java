package org.apache.spark.shuffle.faro;

import java.util.List;
import java.util.Locale;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.internal.config.ConfigEntry;
import org.apache.spark.internal.config.package$;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.UnsafeRowSerializer;

/** What the application's configuration means for faro's writer. */
final class Settings {
    static final String STRICT = "spark.shuffle.faro.strict";
    static final String MEMORY = "spark.shuffle.faro.memory";

    private static final package$ SPARK = package$.MODULE$;
    private static final long LEAST_MEMORY_BYTES = 1 << 20;
    private static final int MOST_PARTITIONS = 1 << 24;
    /** The numbers in faro.h. */
    private static final int CODEC_UNKNOWN = -1, CODEC_NONE = 1, CODEC_ZSTD = 2, CODEC_LZ4 = 3,
                             CODEC_SNAPPY = 4;
    private static final int LEAST_LEVEL = -131072, MOST_LEVEL = 22;
    private static final List<String> CHECKSUMS = List.of("", "ADLER32", "CRC32", "CRC32C");

    final boolean strict;
    final long memoryBytes;
    final int codec;
    final int level; // 0 unless the codec is zstd
    final int checksum; // 0 for none
    final int spillRecords;
    final boolean attemptsShareFiles;
    private final String obstacle;

    Settings(SparkConf conf) {
        strict = conf.getBoolean(STRICT, false);
        memoryBytes = conf.getSizeAsBytes(MEMORY, "64m");
        if (memoryBytes < LEAST_MEMORY_BYTES)
            throw new IllegalArgumentException(MEMORY + " is " + conf.get(MEMORY) +
                                               ", but must be 1m or more");
        codec = (Boolean)conf.get(SPARK.SHUFFLE_COMPRESS())
                    ? codecNamed(conf.get(SPARK.IO_COMPRESSION_CODEC()))
                    : CODEC_NONE;
        level = codec == CODEC_ZSTD ? zstdLevel(conf) : 0;
        checksum = (Boolean)conf.get(SPARK.SHUFFLE_CHECKSUM_ENABLED())
                       ? CHECKSUMS.indexOf(conf.get(SPARK.SHUFFLE_CHECKSUM_ALGORITHM()))
                       : 0;
        spillRecords = (Integer)conf.get(SPARK.SHUFFLE_SPILL_NUM_ELEMENTS_FORCE_SPILL_THRESHOLD());
        attemptsShareFiles = (Boolean)conf.get(SPARK.SHUFFLE_USE_OLD_FETCH_PROTOCOL());
        obstacle = findObstacle(conf);
    }

    private static int codecNamed(String name) {
        return switch (name.toLowerCase(Locale.ROOT)) {
            case "lz4", "org.apache.spark.io.lz4compressioncodec" -> CODEC_LZ4;
            case "zstd", "org.apache.spark.io.zstdcompressioncodec" -> CODEC_ZSTD;
            case "snappy", "org.apache.spark.io.snappycompressioncodec" -> CODEC_SNAPPY;
            default -> CODEC_UNKNOWN;
        };
    }

    /** Spark passes on any number. zstd takes 0 for 3, and the nearest level for one it lacks. */
    private static int zstdLevel(SparkConf conf) {
        int level = (Integer)conf.get(SPARK.IO_COMPRESSION_ZSTD_LEVEL());
        return level == 0 ? 3 : Math.max(LEAST_LEVEL, Math.min(level, MOST_LEVEL));
    }

    private String findObstacle(SparkConf conf) {
        if ((Boolean)conf.get(SPARK.IO_ENCRYPTION_ENABLED()))
            return describe(conf, SPARK.IO_ENCRYPTION_ENABLED());
        if (codec == CODEC_UNKNOWN)
            return describe(conf, SPARK.IO_COMPRESSION_CODEC());
        if (checksum < 0)
            return describe(conf, SPARK.SHUFFLE_CHECKSUM_ALGORITHM());
        ConfigEntry<String> storage = SPARK.SHUFFLE_IO_PLUGIN_CLASS();
        return conf.get(storage).equals(storage.defaultValueString()) ? null
                                                                      : describe(conf, storage);
    }

    private static String describe(SparkConf conf, ConfigEntry<?> entry) {
        return entry.key() + " is " + conf.get(entry);
    }

    /** Why this shuffle is one for Spark's writer, or null. */
    String obstacle(ShuffleDependency<?, ?, ?> dependency) {
        Serializer serializer = dependency.serializer();
        if (obstacle != null)
            return obstacle;
        if (dependency.partitioner().numPartitions() > MOST_PARTITIONS)
            return "it has more than " + MOST_PARTITIONS + " partitions";
        if (serializer.getClass() == UnsafeRowSerializer.class)
            return null;
        if (!(serializer instanceof KryoSerializer))
            return "its serializer is " + serializer.getClass().getName();
        return serializer.supportsRelocationOfSerializedObjects() ? null
                                                                  : "Kryo's auto-reset is off";
    }
}
