/*
 * Arrow's PyCapsule interface. A consumer calls an exported stream from any thread, with or without
 * the GIL, and may release it while the interpreter exits or afterwards.
 */
#include "native.h"

#include <stdatomic.h>
#include <stdbool.h>

#define SCHEMA_CAPSULE "arrow_schema"
#define ARRAY_CAPSULE "arrow_array"
#define STREAM_CAPSULE "arrow_array_stream"

/* Defines capsule_of_KIND(). The capsule releases its struct unless a consumer has moved it out. */
#define DEFINE_CAPSULE(kind, tag, name)                                                            \
    static void free_##kind(PyObject *capsule)                                                     \
    {                                                                                              \
        struct tag *held = PyCapsule_GetPointer(capsule, name);                                    \
        if (held->release)                                                                         \
            held->release(held);                                                                   \
        free(held);                                                                                \
    }                                                                                              \
    PyObject *capsule_of_##kind(struct tag *given)                                                 \
    {                                                                                              \
        struct tag *held = malloc(sizeof *held);                                                   \
        PyObject *capsule = held ? PyCapsule_New(held, name, free_##kind) : PyErr_NoMemory();      \
        if (held && capsule) {                                                                     \
            *held = *given;                                                                        \
            return capsule;                                                                        \
        }                                                                                          \
        given->release(given);                                                                     \
        free(held);                                                                                \
        return NULL;                                                                               \
    }

static PyObject *capsule_of_stream(struct ArrowArrayStream *stream);

DEFINE_CAPSULE(schema, ArrowSchema, SCHEMA_CAPSULE)
DEFINE_CAPSULE(array, ArrowArray, ARRAY_CAPSULE)
DEFINE_CAPSULE(stream, ArrowArrayStream, STREAM_CAPSULE)

int capsule_take_stream(PyObject *capsule, struct ArrowArrayStream *stream)
{
    struct ArrowArrayStream *held = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (!held || !held->release) {
        PyErr_Clear();
        raise_failure(FARO_E_ARGUMENT, "__arrow_c_stream__() gave no stream, or one that was read");
        return -1;
    }
    *stream = *held;
    held->release = NULL;
    return 0;
}

/* A thread that asks for the GIL while the interpreter exits is ended, or never wakes. */
static atomic_bool exports_ended;
static atomic_int calls_in_python;

PyObject *end_exports(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    exports_ended = true;
    PyThreadState *thread = PyEval_SaveThread();
    for (int waited_ms = 0; calls_in_python && waited_ms < 1000; waited_ms++)
        usleep(1000);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

struct exported {
    PyObject *reader;
    int error; /* the first, as an errno value */
    char message[2048];
};

/* What enter_python() put aside: a consumer may release a stream while its own error unwinds. */
struct python_entry {
    PyGILState_STATE gil;
    PyObject *type, *value, *traceback;
};

static bool enter_python(struct python_entry *entry)
{
    calls_in_python++; /* before the test, so that end_exports() sees one or the other */
    if (exports_ended) {
        calls_in_python--;
        return false;
    }
    entry->gil = PyGILState_Ensure();
    PyErr_Fetch(&entry->type, &entry->value, &entry->traceback);
    return true;
}

static void leave_python(struct python_entry *entry)
{
    PyErr_Restore(entry->type, entry->value, entry->traceback);
    PyGILState_Release(entry->gil);
    calls_in_python--;
}

static int raise_again(void *exception)
{
    PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
    Py_DECREF((PyObject *)exception);
    return -1;
}

static void set_error(struct exported *exported, int error, const char *message)
{
    exported->error = error;
    snprintf(exported->message, sizeof exported->message, "%s", message);
}

/*
 * Only text can pass through the consumer, which makes an ordinary exception of it. So one that is
 * meant to end the program, such as KeyboardInterrupt, is raised again once Python has control.
 */
static void keep_exception(struct exported *exported)
{
    PyObject *type, *value, *traceback;
    bool ordinary = PyErr_ExceptionMatches(PyExc_Exception);
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = ordinary ? PyUnicode_FromFormat("faro: %S", value) : NULL;
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    set_error(exported, ordinary ? EIO : EINTR, message ?: "faro: interrupted");
    PyErr_Clear();
    if (!ordinary && Py_AddPendingCall(raise_again, value) == 0)
        value = NULL;
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

/* Moves the struct of the capsule that `method` returns to `out`, which is zeroed for None. */
static int fetch(struct exported *exported, const char *method, const char *name, void *out,
                 size_t size)
{
    struct python_entry entry;
    memset(out, 0, size);
    if (!exported->error && !enter_python(&entry))
        set_error(exported, ECANCELED, "faro: Python is exiting");
    if (exported->error)
        return exported->error;
    PyObject *capsule = PyObject_CallMethod(exported->reader, method, NULL);
    void *held = capsule && capsule != Py_None ? PyCapsule_GetPointer(capsule, name) : NULL;
    if (held) {
        memcpy(out, held, size);
        memset(held, 0, size);
    }
    if (PyErr_Occurred())
        keep_exception(exported);
    Py_XDECREF(capsule);
    leave_python(&entry);
    return exported->error;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    return fetch(stream->private_data, "schema", SCHEMA_CAPSULE, schema, sizeof *schema);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    return fetch(stream->private_data, "next_batch", ARRAY_CAPSULE, batch, sizeof *batch);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct exported *exported = stream->private_data;
    return exported->error ? exported->message : NULL;
}

static void release(struct ArrowArrayStream *stream)
{
    struct exported *exported = stream->private_data;
    struct python_entry entry;
    if (enter_python(&entry)) {
        PyObject *result = PyObject_CallMethod(exported->reader, "close", NULL);
        if (!result)
            keep_exception(exported);
        Py_XDECREF(result);
        Py_DECREF(exported->reader);
        leave_python(&entry);
    }
    free(exported);
    stream->release = NULL;
}

PyObject *export_stream(PyObject *Py_UNUSED(module), PyObject *reader)
{
    struct exported *exported = calloc(1, sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    exported->reader = Py_NewRef(reader);
    return capsule_of_stream(
        &(struct ArrowArrayStream){get_schema, get_next, get_last_error, release, exported});
}
