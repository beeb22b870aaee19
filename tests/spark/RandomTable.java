import static org.apache.spark.sql.types.DataTypes.*;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.Period;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** A seed's schema, rows and sort order. Values lie at the types' edges, and often tie. */
final class RandomTable {
    private static final int ROWS = 400, KINDS = 17;
    private static final double[] DOUBLES = {
        0.0, -0.0, Double.NaN, Double.longBitsToDouble(-1), Double.POSITIVE_INFINITY,
        Double.NEGATIVE_INFINITY, Double.MIN_VALUE, -Double.MIN_VALUE, Float.MIN_VALUE, -1, 1};
    private static final byte[] OCTETS = {0, 1, 2, 3, 127, -128, -127, -3, -2, -1};
    private static final String[] TEXTS = {"\0", "\1", "\2", "a", "b", "\u00e9", "\uffff",
                                           "\ud83d\ude00", " ", "1234567", "a long shared part"};

    private record Column(DataType type, Supplier<Object> values) {}

    final StructType schema;
    final List<Row> rows = new ArrayList<>();
    final String order;
    private final Random random;

    /** The first key's type goes by the seed, so that a few seeds cover them all. */
    RandomTable(int seed) {
        random = new Random(seed * 0x9e3779b97f4a7c15L);
        int keyCount = 1 + random.nextInt(4), columnCount = keyCount + random.nextInt(3);
        List<List<Object>> pools = new ArrayList<>();
        List<String> keys = new ArrayList<>();
        // With this many, the bits for nulls take a second word.
        int padding = random.nextInt(10) == 0 ? 64 : 0;
        StructType fields = new StructType().add("id", IntegerType, false);
        for (int i = 0; i < padding; i++)
            fields = fields.add("unused" + i, BooleanType);
        for (int i = 0; i < columnCount; i++) {
            Column column = column(i == 0 ? seed % KINDS : random.nextInt(KINDS));
            boolean nullable = column.type == NullType || random.nextInt(4) > 0;
            int distinct = i < keyCount - 1 ? 2 + random.nextInt(30) : ROWS / 2;
            pools.add(new ArrayList<>(Stream.generate(column.values).limit(distinct).toList()));
            if (nullable)
                pools.get(i).set(0, null);
            fields = fields.add("c" + i, column.type, nullable);
            if (i < keyCount)
                keys.add(pick("c" + i, "c" + i, "c" + i, "if(id % 9 = 0, null, c" + i + ")") +
                         pick("", " DESC") + pick("", " NULLS FIRST", " NULLS LAST"));
        }
        schema = fields;
        order = String.join(", ", keys);
        for (int id = 0; id < ROWS; id++) {
            Object[] values = new Object[1 + padding + columnCount];
            values[0] = id;
            for (int i = 0; i < columnCount; i++)
                values[1 + padding + i] = pools.get(i).get(random.nextInt(pools.get(i).size()));
            rows.add(RowFactory.create(values));
        }
    }

    private String pick(String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    private Column column(int kind) {
        return switch (kind) {
            case 0 -> new Column(StringType, this::text);
            case 1 -> new Column(BinaryType, this::binary);
            case 2 -> new Column(DoubleType, this::real);
            case 3 -> new Column(FloatType, () -> (float)real());
            case 4 -> decimal(1 + random.nextInt(18));
            case 5 -> decimal(19 + random.nextInt(20));
            case 6 -> new Column(LongType, () -> number(64));
            case 7 -> new Column(IntegerType, () -> (int)number(32));
            case 8 -> new Column(ShortType, () -> (short)number(16));
            case 9 -> new Column(ByteType, () -> (byte)number(8));
            case 10 -> new Column(BooleanType, random::nextBoolean);
            case 11 -> new Column(DateType, () -> LocalDate.ofEpochDay(number(20)));
            case 12 -> new Column(TimestampType, () -> Instant.ofEpochMilli(number(45)));
            case 13 -> new Column(TimestampNTZType,
                                  () -> LocalDateTime.ofEpochSecond(number(35), 0, ZoneOffset.UTC));
            case 14 -> new Column(createDayTimeIntervalType(), () -> Duration.ofMillis(number(50)));
            case 15 -> new Column(createYearMonthIntervalType(),
                                  () -> Period.ofMonths((int)number(32)));
            default -> new Column(NullType, () -> null);
        };
    }

    /** Of any length up to `bits`, and often next to a power of two. */
    private long number(int bits) {
        int shift = Long.SIZE - bits + (random.nextBoolean() ? 0 : random.nextInt(bits));
        long number = switch (random.nextInt(4)) {
            case 0 -> Long.MIN_VALUE >> (shift + random.nextInt(Long.SIZE - shift));
            case 1 -> Long.MAX_VALUE >> shift;
            default -> random.nextLong() >> shift;
        };
        return (number + random.nextInt(3) - 1) << (Long.SIZE - bits) >> (Long.SIZE - bits);
    }

    private double real() {
        return switch (random.nextInt(4)) {
            case 0 -> Double.longBitsToDouble(random.nextLong());
            case 1 -> random.nextGaussian();
            default -> DOUBLES[random.nextInt(DOUBLES.length)];
        };
    }

    private Column decimal(int precision) {
        int scale = random.nextInt(precision + 1);
        BigInteger bound = BigInteger.TEN.pow(precision);
        return new Column(createDecimalType(precision, scale), () -> {
            int bits = random.nextInt(bound.bitLength() + 2);
            BigInteger digits =
                random.nextBoolean() ? new BigInteger(bits, random) : BigInteger.TWO.pow(bits);
            digits = digits.min(bound.subtract(BigInteger.ONE));
            return new BigDecimal(random.nextBoolean() ? digits : digits.negate(), scale);
        });
    }

    private String text() {
        StringBuilder text = new StringBuilder();
        for (int parts = random.nextInt(5); parts > 0; parts--)
            text.append(pick(TEXTS));
        return text.toString();
    }

    private byte[] binary() {
        byte[] bytes = new byte[random.nextInt(random.nextBoolean() ? 4 : 20)];
        int shared = random.nextBoolean() ? 0 : bytes.length - 2;
        for (int i = 0; i < bytes.length; i++)
            bytes[i] = i < shared ? 7 : OCTETS[random.nextInt(OCTETS.length)];
        return bytes;
    }
}
