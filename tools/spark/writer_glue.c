/*
 * The native half of NativeWriter.java. Each map task has an engine of its own, so that its memory
 * is charged to that task and its spill files close with it.
 *
 * A batch is entries back to back, with numbers in the machine's order:
 *
 *     | partition: 4 | size: 4 | bytes |
 */
#include <stdlib.h>
#include <string.h>

#include "glue.h"

#define NATIVE(name, ...) STATIC_METHOD(NativeWriter, name, __VA_ARGS__)
#define RECORDS_PER_PUT 256

struct map {
    faro_engine *engine;
    faro_writer *writer;
    uint32_t partitions;
    jobject memory; /* a TaskMemory */
    jmethodID acquire, release;
    unsigned char batch[];
};

static JavaVM *jvm;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved)
{
    (void)reserved;
    jvm = vm;
    return JNI_VERSION_1_8;
}

static struct map *map_of(jlong handle)
{
    return (struct map *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

/* A writer starts no thread, so callbacks come on Java's. NULL while an exception is pending. */
static JNIEnv *callback_env(void)
{
    JNIEnv *env;
    if ((*jvm)->GetEnv(jvm, (void **)&env, JNI_VERSION_1_8) != JNI_OK)
        return NULL;
    return (*env)->ExceptionCheck(env) ? NULL : env;
}

/* If Spark throws, later requests are refused, and the native call ends with that exception. */
static int acquire(void *context, size_t bytes)
{
    const struct map *map = context;
    JNIEnv *env = callback_env();
    return env && (*env)->CallBooleanMethod(env, map->memory, map->acquire, (jlong)bytes) &&
           !(*env)->ExceptionCheck(env);
}

static void release(void *context, size_t bytes)
{
    const struct map *map = context;
    JNIEnv *env = callback_env();
    if (env)
        (*env)->CallVoidMethod(env, map->memory, map->release, (jlong)bytes);
}

static void close_map(JNIEnv *env, struct map *map)
{
    faro_writer_close(map->writer);
    faro_engine_close(map->engine);
    (*env)->DeleteGlobalRef(env, map->memory);
    free(map);
}

static int bind_memory(JNIEnv *env, struct map *map, jobject memory)
{
    jclass class = (*env)->GetObjectClass(env, memory);
    return (map->memory = (*env)->NewGlobalRef(env, memory)) &&
           (map->acquire = (*env)->GetMethodID(env, class, "acquire", "(J)Z")) &&
           (map->release = (*env)->GetMethodID(env, class, "release", "(J)V"));
}

JNIEXPORT jlong NATIVE(open, jobject memory, jlong memory_bytes, jbyteArray paths, jint partitions,
                       jint codec, jint level, jint batch_bytes)
{
    struct map *map = calloc(1, sizeof *map + batch_bytes);
    if (!map) {
        throw_out_of_memory(env);
        return 0;
    }
    faro_writer_options options = {
        .size = sizeof options,
        .partitions = map->partitions = partitions,
        .numbered = 1,
        .framing = FARO_FRAMING_RAW,
        .codec = (faro_codec)codec,
        .level = level,
    };
    faro_engine_options host = {.acquire = acquire, .release = release, .context = map};
    if (bind_memory(env, map, memory))
        open_engine(env, host, memory_bytes, paths, &map->engine);
    else
        throw_out_of_memory(env);
    if (map->engine)
        check(env, faro_writer_open(map->engine, &options, &map->writer));
    if (!(*env)->ExceptionCheck(env))
        return (jlong)(intptr_t)map;
    close_map(env, map);
    return 0;
}

JNIEXPORT jlong NATIVE(batch, jlong handle)
{
    return (jlong)(intptr_t)map_of(handle)->batch;
}

JNIEXPORT void NATIVE(put, jlong handle, jint size)
{
    struct map *map = map_of(handle);
    faro_record records[RECORDS_PER_PUT];
    faro_status status = FARO_OK;
    for (const unsigned char *at = map->batch, *end = at + size; at < end && !status;) {
        size_t count = 0;
        for (; count < RECORDS_PER_PUT && at < end; count++) {
            uint32_t header[2];
            memcpy(header, at, sizeof header);
            at += sizeof header;
            records[count] = (faro_record){.value = {at, header[1]}, .partition = header[0]};
            at += header[1];
        }
        status = faro_writer_put(map->writer, records, count);
    }
    check(env, status);
}

JNIEXPORT void NATIVE(spill, jlong handle)
{
    faro_writer_spill(map_of(handle)->writer);
}

/* Returns the bytes that were spilled. `checksums` is empty for FARO_CHECKSUM_NONE. */
JNIEXPORT jlong NATIVE(commit, jlong handle, jobject file, jint checksum, jlongArray lengths,
                       jlongArray checksums)
{
    struct map *map = map_of(handle);
    jsize count = (jsize)map->partitions;
    jfieldID fd = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, file), "fd", "I");
    uint64_t *results = fd ? calloc(count, 2 * sizeof *results) : NULL;
    if (!results) {
        throw_out_of_memory(env);
        return 0;
    }
    check(env, faro_writer_commit_fd(map->writer, (*env)->GetIntField(env, file, fd),
                                     (faro_checksum)checksum, results, results + count));
    if (!(*env)->ExceptionCheck(env)) {
        (*env)->SetLongArrayRegion(env, lengths, 0, count, (jlong *)results);
        (*env)->SetLongArrayRegion(env, checksums, 0, checksum ? count : 0,
                                   (jlong *)results + count);
    }
    free(results);
    faro_usage usage = {.size = sizeof usage};
    faro_engine_usage(map->engine, &usage);
    return (jlong)usage.spill_bytes;
}

JNIEXPORT void NATIVE(close, jlong handle)
{
    close_map(env, map_of(handle));
}
