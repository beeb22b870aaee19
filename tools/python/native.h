/*
 * The extension module faro._native: faro_job as a Python type, and Arrow's structs as capsules.
 * Waiting, progress and the meaning of keywords are left to the Python beside it, and
 * faro/_native.pyi lists what it offers. It keeps to the stable ABI, so that one build serves every
 * CPython from 3.10.
 */
#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include "faro.h"
#include "format/arrow/abi.h"

/* Raises Failure(status, message), and returns NULL. */
PyObject *raise_failure(faro_status status, const char *message);

extern PyType_Spec job_spec;

/* Each moves its struct into a new capsule, or releases it and returns NULL. */
PyObject *capsule_of_schema(struct ArrowSchema *schema);
PyObject *capsule_of_array(struct ArrowArray *array);

/* Moves the stream out of a capsule. Returns -1 with an exception if it holds none. */
int capsule_take_stream(PyObject *capsule, struct ArrowArrayStream *stream);

/* A capsule of a stream that calls the methods schema(), next_batch() and close() of `reader`. */
PyObject *export_stream(PyObject *module, PyObject *reader);
/* For the interpreter's exit: from now on, exported streams fail without calling Python. */
PyObject *end_exports(PyObject *module, PyObject *unused);

/* Between a call with True and one with False, SIGINT adds to what count_interrupts() returns. */
PyObject *watch_interrupts(PyObject *module, PyObject *begins);
PyObject *count_interrupts(PyObject *module, PyObject *unused);

#endif
