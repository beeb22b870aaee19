import java.io.Serializable;
import java.math.BigInteger;
import java.util.List;
import java.util.Objects;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import scala.collection.Iterator;

/** Stands for an answer: its rows, and the order of their first columns, however it is divided. */
record Digest(long rows, long content, long order) implements Serializable {
    private static final long BASE = 1_000_003;

    /** Only counts, which is all that a timed run can afford. */
    static Digest count(Iterator<InternalRow> rows) {
        long count = 0;
        for (; rows.hasNext(); count++)
            rows.next();
        return new Digest(count, 0, 0);
    }

    static Digest of(Iterator<InternalRow> rows, StructType schema, int orderedColumns) {
        long count = 0, content = 0, order = 0;
        for (; rows.hasNext(); count++) {
            InternalRow row = rows.next();
            content += row.hashCode();
            long key = 0;
            for (int i = 0; i < orderedColumns; i++)
                key = 31 * key + Objects.hashCode(row.get(i, schema.fields()[i].dataType()));
            order = order * BASE + key;
        }
        return new Digest(count, content, order);
    }

    static Digest join(List<Digest> parts) {
        long rows = 0, content = 0, order = 0;
        for (Digest part : parts) {
            BigInteger shift = BigInteger.valueOf(BASE).modPow(BigInteger.valueOf(part.rows),
                                                               BigInteger.TWO.pow(Long.SIZE));
            rows += part.rows;
            content += part.content;
            order = order * shift.longValue() + part.order;
        }
        return new Digest(rows, content, order);
    }
}
