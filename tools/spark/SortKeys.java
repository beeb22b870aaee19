package org.apache.spark.shuffle.faro;

import java.io.Serializable;
import java.nio.ByteOrder;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NullsFirst$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection$;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.types.PhysicalDataType;
import org.apache.spark.sql.catalyst.types.PhysicalIntegerType;
import org.apache.spark.sql.catalyst.types.PhysicalLongType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;

/**
 * Encodes a row's sort keys as bytes that compare as Spark compares the keys. Short ones sort
 * faster, so each takes only what its value needs. A descending key has its bits inverted.
 *
 * <pre>
 * null, first or last    00 or ff
 * number of n bytes      80+n, or 7f-n if negative; those bytes, big-endian two's complement
 * string or binary       80; its bytes, with 00 as 01 01 and 01 as 01 02; 00
 * </pre>
 */
final class SortKeys implements Serializable {
    private static final long serialVersionUID = 1;
    private static final boolean BIG_ENDIAN = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN;
    /** A number's longest form, and the word that may be written beyond a key's end. */
    private static final int FIXED_BYTES = 17 + Long.BYTES;
    private static final long EACH_BYTE = 0x0101010101010101L;

    /** How an UnsafeRow stores a key. */
    private enum Kind { BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, WIDE_DECIMAL, BYTES }

    /** `flip` is all ones for a descending key. */
    private record Column(int ordinal, Kind kind, long flip, byte nullByte)
        implements Serializable {}

    private final Column[] columns;
    /** Null if every key is a column of the row. */
    private final scala.collection.immutable.List<Expression> expressions;
    private final scala.collection.immutable.List<Attribute> input;

    SortKeys(List<SortOrder> order, List<Attribute> input) {
        List<Expression> keys = order.stream().map(SortOrder::child).toList();
        boolean computed = keys.stream().anyMatch(key -> ordinalOf(key, input) < 0);
        expressions = computed ? Seqs.of(keys) : null;
        this.input = Seqs.of(input);
        columns = new Column[order.size()];
        for (int i = 0; i < columns.length; i++) {
            SortOrder key = order.get(i);
            columns[i] = new Column(computed ? i : ordinalOf(key.child(), input),
                                    kindOf(key.dataType()), key.isAscending() ? 0 : -1,
                                    (byte)(key.nullOrdering() == NullsFirst$.MODULE$ ? 0 : -1));
        }
    }

    private static int ordinalOf(Expression key, List<Attribute> input) {
        for (int i = 0; i < input.size(); i++)
            if (key instanceof Attribute column && column.exprId().equals(input.get(i).exprId()))
                return i;
        return -1;
    }

    static boolean canEncode(DataType type) {
        return kindOf(type) != null;
    }

    private static Kind kindOf(DataType type) {
        if (type instanceof DecimalType decimal)
            return decimal.precision() <= Decimal.MAX_LONG_DIGITS() ? Kind.LONG : Kind.WIDE_DECIMAL;
        // A string with a collation is not equal to StringType.
        if (DataTypes.StringType.equals(type) || DataTypes.BinaryType.equals(type))
            return Kind.BYTES;
        if (List.of(DataTypes.ByteType, DataTypes.BooleanType, DataTypes.NullType).contains(type))
            return Kind.BYTE;
        if (DataTypes.ShortType.equals(type))
            return Kind.SHORT;
        if (DataTypes.FloatType.equals(type))
            return Kind.FLOAT;
        if (DataTypes.DoubleType.equals(type))
            return Kind.DOUBLE;
        // These cover dates, times and intervals, of which each release has more.
        PhysicalDataType physical = PhysicalDataType.apply(type);
        if (physical instanceof PhysicalIntegerType)
            return Kind.INT;
        return physical instanceof PhysicalLongType ? Kind.LONG : null;
    }

    /** Computes a row's keys for encode(), in one task. Null if every key is a column. */
    UnsafeProjection newProjection() {
        return expressions == null
            ? null
            : (UnsafeProjection)Seqs.call(UnsafeProjection$.MODULE$, "create", expressions, input);
    }

    /** The room that encode() may need. */
    long mostBytes(UnsafeRow row) {
        long bytes = 0;
        for (Column column : columns) {
            bytes += FIXED_BYTES;
            if (column.kind == Kind.BYTES && !row.isNullAt(column.ordinal))
                bytes += 2L * (int)row.getLong(column.ordinal);
        }
        return bytes;
    }

    /** Writes the key at `at`, which includes Platform.BYTE_ARRAY_OFFSET. Returns its end. */
    long encode(UnsafeRow row, byte[] out, long at) {
        for (Column column : columns) {
            int ordinal = column.ordinal;
            if (row.isNullAt(ordinal)) {
                Platform.putByte(out, at++, column.nullByte);
            } else if (column.kind == Kind.BYTES || column.kind == Kind.WIDE_DECIMAL) {
                long place = row.getLong(ordinal), from = row.getBaseOffset() + (place >> 32);
                at = column.kind == Kind.BYTES
                         ? putBytes(row.getBaseObject(), from, (int)place, column.flip, out, at)
                         : putWide(row.getBaseObject(), from, (int)place, column.flip, out, at);
            } else {
                at = putNumber(number(row, ordinal, column.kind) ^ column.flip, out, at);
            }
        }
        return at;
    }

    /** Adding zero turns -0.0 into 0.0. These conversions give all NaNs one value, the greatest. */
    private static long number(UnsafeRow row, int ordinal, Kind kind) {
        return switch (kind) {
            case BYTE -> row.getByte(ordinal);
            case SHORT -> row.getShort(ordinal);
            case INT -> row.getInt(ordinal);
            case FLOAT -> {
                int bits = Float.floatToIntBits(row.getFloat(ordinal) + 0f);
                yield bits ^ (bits >> 31 >>> 1);
            }
            case DOUBLE -> {
                long bits = Double.doubleToLongBits(row.getDouble(ordinal) + 0d);
                yield bits ^ (bits >> 63 >>> 1);
            }
            default -> row.getLong(ordinal);
        };
    }

    private static long bigEndian(long word) {
        return BIG_ENDIAN ? word : Long.reverseBytes(word);
    }

    private static long putNumber(long number, byte[] out, long at) {
        long sign = number >> 63;
        int size = (Long.SIZE + 7 - Long.numberOfLeadingZeros(number ^ sign)) >> 3;
        Platform.putByte(out, at, (byte)((0x80 + size) ^ sign));
        Platform.putLong(out, at + 1, bigEndian(number << (Long.SIZE - 8 * size)));
        return at + 1 + size;
    }

    /** The row has the number in its shortest form already. */
    private static long putWide(Object base, long from, int size, long flip, byte[] out, long at) {
        int sign = Platform.getByte(base, from) >> 7;
        Platform.putByte(out, at++, (byte)((0x80 + size) ^ sign ^ flip));
        for (int i = 0; i < size; i++)
            Platform.putByte(out, at++, (byte)(Platform.getByte(base, from + i) ^ flip));
        return at;
    }

    /** A row pads its values to whole words, so the last one can be read whole too. */
    private static long putBytes(Object base, long from, int size, long flip, byte[] out, long at) {
        Platform.putByte(out, at++, (byte)0x80);
        int done = 0;
        while (done < size) {
            long word = Platform.getLong(base, from + done);
            int count = Math.min(size - done, Long.BYTES);
            long tested = word | bigEndian(-1L >>> 1 >>> (8 * count - 1));
            if (((tested - 2 * EACH_BYTE) & ~tested & 0x80 * EACH_BYTE) != 0)
                break; // it has a byte below 2
            Platform.putLong(out, at, word ^ flip);
            at += count;
            done += count;
        }
        for (; done < size; done++) {
            int octet = Platform.getByte(base, from + done) & 0xff;
            if (octet < 2) {
                Platform.putByte(out, at++, (byte)(1 ^ flip));
                octet++;
            }
            Platform.putByte(out, at++, (byte)(octet ^ flip));
        }
        Platform.putByte(out, at, (byte)flip);
        return at + 1;
    }
}
