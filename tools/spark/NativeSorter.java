package org.apache.spark.shuffle.faro;

import java.io.IOException;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.memory.MemoryConsumer;

/**
 * One sorter in libfaro, whose memory is charged to its task: put ..., finish, take ..., close.
 * Batches are laid out as sorter_glue.c says.
 *
 * <p>Any thread may close it or ask it to spill. Native calls hold this object's lock. Spark holds
 * the task memory manager's lock when it asks for a spill, so we always take that lock first.
 */
final class NativeSorter extends MemoryConsumer implements AutoCloseable {
    /** It may use this much beyond what Spark grants. With less, its runs would be tiny. */
    private static final long UNCHARGED_BYTES = 16 << 20;
    private static final long KILL_CHECK_NANOS = 20_000_000;

    private interface Call {
        void run() throws IOException;
    }

    private final TaskContext context;
    /** Under this object's lock. The handle is 0 once closed. */
    private long handle, spilledBytes, nanos;
    private int takenBytes;
    /** Under the task memory manager's lock. */
    private long nativeBytes, peakBytes;

    NativeSorter(TaskContext context, long limitBytes) throws IOException {
        // Unless off-heap memory is configured, a request for it gets nothing.
        super(context.taskMemoryManager(), context.taskMemoryManager().getTungstenMemoryMode());
        this.context = context;
        handle = open(limitBytes, NativeLibrary.localDirs(context));
    }

    void put(byte[] batch, int size) throws IOException {
        context.killTaskIfInterrupted();
        call(() -> put(handle, batch, size));
        updateCharge();
    }

    /** With many spills this starts a long merge, so a thread watches for a kill meanwhile. */
    void finish() throws IOException {
        call(() -> {
            Watcher watcher = spilledBytes > 0 ? new Watcher(handle) : null;
            try {
                finish(handle);
            } finally {
                if (watcher != null)
                    watcher.end();
                context.killTaskIfInterrupted();
            }
        });
        updateCharge();
    }

    /** Cancels the running call if the task is killed. Spark has no callback for that. */
    private final class Watcher {
        private final Thread thread = new Thread(this::watch, "faro-kill-watcher");
        private long watched;

        Watcher(long handle) {
            watched = handle;
            thread.start();
        }

        private void watch() {
            while (check())
                LockSupport.parkNanos(KILL_CHECK_NANOS);
        }

        private synchronized boolean check() {
            if (watched != 0 && context.isInterrupted())
                cancel(watched);
            return watched != 0;
        }

        synchronized void end() {
            watched = 0;
            LockSupport.unpark(thread);
        }
    }

    /** Fills the array that put() was last given. Returns the size of the batch. */
    int take(byte[] batch) throws IOException {
        context.killTaskIfInterrupted();
        call(() -> takenBytes = take(handle, batch));
        updateCharge();
        return takenBytes;
    }

    private synchronized void call(Call call) throws IOException {
        if (handle == 0)
            throw new TaskKilledException("its sort has been closed");
        long began = System.nanoTime();
        call.run();
        nanos += System.nanoTime() - began;
        spilledBytes = spillBytes(handle);
    }

    private synchronized long memoryBytes() {
        return handle == 0 ? 0 : memoryBytes(handle);
    }

    /** Charges the task for what the library has taken since last time, and spills if refused. */
    private void updateCharge() throws IOException {
        synchronized (taskMemoryManager) {
            long before = nativeBytes;
            nativeBytes = memoryBytes();
            peakBytes = Math.max(peakBytes, nativeBytes);
            if (nativeBytes <= before) {
                keepAtMost(nativeBytes);
                return;
            }
            acquireMemory(nativeBytes - before);
            if (nativeBytes > getUsed() + UNCHARGED_BYTES)
                spillNow();
        }
    }

    private void keepAtMost(long bytes) {
        if (getUsed() > bytes)
            freeMemory(getUsed() - bytes);
    }

    /**
     * Moves the rows to the local dirs. A merge keeps its buffers, uncharged. Spark does not charge
     * for its own merge buffers either, and a task that Spark could run must not fail here.
     */
    void spillNow() throws IOException {
        synchronized (taskMemoryManager) {
            synchronized (this) {
                if (handle != 0)
                    call(() -> spill(handle));
                nativeBytes = memoryBytes();
            }
            keepAtMost(Math.max(0, nativeBytes - UNCHARGED_BYTES));
        }
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) throws IOException {
        // When its own request is refused, updateCharge() decides.
        if (trigger == this)
            return 0;
        synchronized (taskMemoryManager) {
            long before = getUsed();
            spillNow();
            return before - getUsed();
        }
    }

    long peakBytes() {
        synchronized (taskMemoryManager) {
            return peakBytes;
        }
    }

    synchronized long spilledBytes() {
        return spilledBytes;
    }

    /** How long its calls have taken. */
    synchronized long nanos() {
        return nanos;
    }

    @Override
    public void close() {
        synchronized (taskMemoryManager) {
            synchronized (this) {
                if (handle != 0)
                    close(handle);
                handle = 0;
            }
            nativeBytes = 0;
            keepAtMost(0);
        }
    }

    private static native long open(long memoryBytes, byte[] paths) throws IOException;
    private static native void put(long handle, byte[] batch, int size) throws IOException;
    private static native void finish(long handle) throws IOException;
    private static native int take(long handle, byte[] batch) throws IOException;
    private static native void spill(long handle) throws IOException;
    private static native long memoryBytes(long handle);
    private static native long spillBytes(long handle);
    private static native void cancel(long handle);
    private static native void close(long handle);
}
