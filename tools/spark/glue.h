/* What the native halves of the writer and the sorter share. */
#ifndef SPARK_GLUE_H
#define SPARK_GLUE_H

#include <jni.h>

#include "faro.h"

/* Each leaves an exception pending, made by the static fail() of `class`. */
void throw_failure(JNIEnv *env, jclass class, faro_status status, const char *message);
void check(JNIEnv *env, jclass class, faro_status status);

/* `options` has the host, if there is one. `paths` are `count` strings, each with its NUL. */
void open_engine(JNIEnv *env, jclass class, faro_engine_options options, jlong memory_bytes,
                 jbyteArray paths, jint count, faro_engine **engine);

#endif
