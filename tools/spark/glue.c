#include "glue.h"

#include <stdlib.h>
#include <string.h>

/* The message goes as bytes, because a path in it need not be the UTF-8 that JNI expects. */
static void throw_failure(JNIEnv *env, faro_status status, const char *message)
{
    if ((*env)->ExceptionCheck(env))
        return;
    jsize size = (jsize)strlen(message);
    jclass class = (*env)->FindClass(env, "org/apache/spark/shuffle/faro/NativeLibrary");
    jmethodID fail = class ? (*env)->GetStaticMethodID(env, class, "fail", "(I[B)V") : NULL;
    jbyteArray bytes = fail ? (*env)->NewByteArray(env, size) : NULL;
    if (!bytes)
        return;
    (*env)->SetByteArrayRegion(env, bytes, 0, size, (const jbyte *)message);
    (*env)->CallStaticVoidMethod(env, class, fail, (jint)status, bytes);
}

void throw_out_of_memory(JNIEnv *env)
{
    throw_failure(env, FARO_E_MEMORY, "out of memory");
}

void check(JNIEnv *env, faro_status status)
{
    if (status != FARO_OK)
        throw_failure(env, status, faro_message());
}

void open_engine(JNIEnv *env, faro_engine_options options, jlong memory_bytes, jbyteArray paths,
                 faro_engine **engine)
{
    size_t size = (*env)->GetArrayLength(env, paths);
    /* The pointers, then the strings. There are fewer paths than bytes. */
    const char **dirs = malloc(size * sizeof *dirs + size);
    if (!dirs) {
        throw_out_of_memory(env);
        return;
    }
    char *text = (char *)(dirs + size);
    (*env)->GetByteArrayRegion(env, paths, 0, (jsize)size, (jbyte *)text);
    for (const char *path = text; path < text + size; path += strlen(path) + 1)
        dirs[options.local_dir_count++] = path;
    options.size = sizeof options;
    options.memory_bytes = memory_bytes;
    options.local_dirs = dirs;
    options.threads = 1;
    check(env, faro_engine_open(&options, engine));
    free(dirs);
}
