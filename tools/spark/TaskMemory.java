package org.apache.spark.shuffle.faro;

import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;

/**
 * Charges a native writer's memory to its task, and makes it spill when Spark asks.
 *
 * <p>Spark may ask from any of the task's threads, and holds the task memory manager's lock when it
 * does. This class uses the same lock, so that there is no second one to deadlock with it.
 */
final class TaskMemory extends MemoryConsumer {
    /**
     * A writer may use this much beyond what Spark grants, which is enough to go on by spilling.
     * Spark's bypass writer charges for nothing, and a task that it could run must not fail here.
     */
    private static final long UNCHARGED_BYTES = 16 << 20;

    private Runnable spiller;
    private boolean spilling;
    private long nativeBytes, peakBytes, unchargedBytes = UNCHARGED_BYTES;

    TaskMemory(TaskMemoryManager manager) {
        // Unless off-heap memory is configured, a request for it gets nothing.
        super(manager, manager.pageSizeBytes(), manager.getTungstenMemoryMode());
    }

    /** Call it before attach(). */
    void allowUncharged(long bytes) {
        unchargedBytes += bytes;
    }

    void attach(Runnable spill) {
        synchronized (taskMemoryManager) {
            spiller = spill;
        }
    }

    /** After this, no other thread is in the writer or will enter it. */
    void detach() {
        attach(null);
    }

    /** Called by writer_glue.c. */
    private boolean acquire(long bytes) {
        synchronized (taskMemoryManager) {
            long wanted = nativeBytes + bytes;
            // Spark forbids asking for memory while it waits for a spill.
            if (wanted > getUsed() && !spilling)
                acquireMemory(wanted - getUsed());
            if (wanted > getUsed() + unchargedBytes)
                return false;
            nativeBytes = wanted;
            peakBytes = Math.max(peakBytes, wanted);
            return true;
        }
    }

    /** Called by writer_glue.c. Spark gets it back only in trim(), as it may be needed again. */
    private void release(long bytes) {
        synchronized (taskMemoryManager) {
            nativeBytes -= bytes;
        }
    }

    /** Gives back what the writer is not using. */
    void trim() {
        synchronized (taskMemoryManager) {
            if (getUsed() > nativeBytes)
                freeMemory(getUsed() - nativeBytes);
        }
    }

    /** For after the writer is closed. release() is not called while an exception is pending. */
    void releaseAll() {
        synchronized (taskMemoryManager) {
            nativeBytes = 0;
            trim();
        }
    }

    long peakBytes() {
        synchronized (taskMemoryManager) {
            return peakBytes;
        }
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
        synchronized (taskMemoryManager) {
            // When its own request is refused, the writer spills by itself.
            if (spiller == null || trigger == this)
                return 0;
            long before = getUsed();
            spilling = true;
            try {
                spiller.run();
            } finally {
                spilling = false;
            }
            trim();
            return before - getUsed();
        }
    }
}
