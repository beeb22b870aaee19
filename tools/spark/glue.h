/* What the native halves of the writer and the sorter share. */
#ifndef SPARK_GLUE_H
#define SPARK_GLUE_H

#include <jni.h>

#include "faro.h"

/* The C function for a static native method. Its first parameter is named `env`. */
#define STATIC_METHOD(owner, name, ...)                                                            \
    JNICALL Java_org_apache_spark_shuffle_faro_##owner##_##name(                                   \
        JNIEnv *env __attribute__((unused)), jclass class __attribute__((unused)), __VA_ARGS__)

/* These leave a Java exception pending; check() only if `status` is a failure. */
void throw_out_of_memory(JNIEnv *env);
void check(JNIEnv *env, faro_status status);

/* `options` has only the memory callbacks, if any. `paths` is from NativeLibrary.localDirs(). */
void open_engine(JNIEnv *env, faro_engine_options options, jlong memory_bytes, jbyteArray paths,
                 faro_engine **engine);

#endif
