/*
 * The type Job. A call that may wait lets go of the GIL, which a producer written in Python may
 * need on one of faro's threads. The GIL guards the fields, except for `warnings`.
 */
#include "native.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Enough to make the cost of a call small beside that of its records. */
#define RECORDS_PER_CALL 32768

struct warning {
    struct warning *earlier;
    char text[];
};

struct job_object {
    PyObject base;
    faro_job *handle; /* NULL once it is closed */
    struct ArrowArrayStream output;
    pid_t owner;  /* a forked child has the job's memory, but none of its threads */
    bool busy;    /* a call is running without the GIL */
    bool closing; /* and is to close the job when it returns */
    _Atomic(struct warning *) warnings;
};

static void keep_warning(void *context, const char *message)
{
    struct job_object *job = context;
    size_t size = strlen(message) + 1;
    struct warning *warning = malloc(sizeof *warning + size);
    if (!warning)
        return;
    memcpy(warning->text, message, size);
    warning->earlier = job->warnings;
    while (!atomic_compare_exchange_weak(&job->warnings, &warning->earlier, warning))
        continue;
}

static void destroy(struct job_object *job)
{
    faro_job *handle = job->handle;
    if (!handle || job->owner != getpid())
        return;
    job->handle = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (job->output.release)
        job->output.release(&job->output);
    faro_job_destroy(handle);
    PyEval_RestoreThread(thread);
}

static bool begin_call(struct job_object *job)
{
    if (!job->handle || job->closing) {
        raise_failure(FARO_E_CANCELLED, "the job has been closed");
        return false;
    }
    if (job->busy) {
        raise_failure(FARO_E_ARGUMENT, "the job is in use by another thread");
        return false;
    }
    return job->busy = true;
}

/* Passes `result` on. It was made first, since the job owns the bytes that it was made from. */
static PyObject *end_call(struct job_object *job, PyObject *result)
{
    job->busy = false;
    if (job->closing)
        destroy(job);
    return result;
}

#define WITHOUT_GIL(call)                                                                          \
    ({                                                                                             \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        int outcome = (call);                                                                      \
        PyEval_RestoreThread(thread);                                                              \
        outcome;                                                                                   \
    })

static PyObject *none_or_failure(faro_status status)
{
    return status ? raise_failure(status, faro_message()) : Py_NewRef(Py_None);
}

/* The body of a method that makes one call and returns None. */
#define CALL(job, call) (begin_call(job) ? end_call(job, none_or_failure(WITHOUT_GIL(call))) : NULL)

static PyObject *job_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    struct job_object *job = (struct job_object *)PyType_GenericAlloc(type, 0);
    if (!job)
        return NULL;
    job->owner = getpid();
    faro_status status = faro_job_create(NULL, name, &job->handle)
                             ?: faro_job_on_warning(job->handle, keep_warning, job);
    if (!status)
        return &job->base;
    raise_failure(status, faro_message());
    Py_DECREF(&job->base);
    return NULL;
}

static void job_dealloc(struct job_object *job)
{
    destroy(job);
    for (struct warning *warning = job->warnings, *earlier; warning; warning = earlier) {
        earlier = warning->earlier;
        free(warning);
    }
    PyObject *type = (PyObject *)Py_TYPE(&job->base);
    PyObject_Free(job);
    Py_DECREF(type);
}

static PyObject *job_set(struct job_object *job, PyObject *arguments)
{
    const char *option, *value = NULL;
    if (!PyArg_ParseTuple(arguments, "s|y", &option, &value))
        return NULL;
    return CALL(job, faro_job_set(job->handle, option, value));
}

static PyObject *job_add_path(struct job_object *job, PyObject *arguments)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    return CALL(job, faro_job_add_input(job->handle, path));
}

static PyObject *job_add_stream(struct job_object *job, PyObject *arguments)
{
    PyObject *capsule;
    const char *name;
    struct ArrowArrayStream stream;
    if (!PyArg_ParseTuple(arguments, "Os", &capsule, &name) || !begin_call(job))
        return NULL;
    if (capsule_take_stream(capsule, &stream) < 0)
        return end_call(job, NULL);
    faro_status status = WITHOUT_GIL(faro_job_add_input_arrow(job->handle, &stream, name));
    return end_call(job, none_or_failure(status));
}

static PyObject *job_run(struct job_object *job, PyObject *Py_UNUSED(none))
{
    return CALL(job, faro_job_run(job->handle));
}

static PyObject *report(struct job_object *job, faro_report which)
{
    const char *json;
    if (!begin_call(job))
        return NULL;
    faro_status status = WITHOUT_GIL(faro_job_report(job->handle, which, &json));
    return end_call(job, status ? none_or_failure(status) : PyBytes_FromString(json));
}

static PyObject *job_plan(struct job_object *job, PyObject *Py_UNUSED(none))
{
    return report(job, FARO_REPORT_PLAN);
}

static PyObject *job_statistics(struct job_object *job, PyObject *Py_UNUSED(none))
{
    return report(job, FARO_REPORT_STATISTICS);
}

static PyObject *bytes_object(faro_bytes bytes)
{
    return PyBytes_FromStringAndSize(bytes.data, (Py_ssize_t)bytes.size);
}

static PyObject *list_of_records(const faro_bytes *records, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *record = bytes_object(records[i]);
        if (!record || PyList_SetItem(list, (Py_ssize_t)i, record) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *job_next_records(struct job_object *job, PyObject *Py_UNUSED(none))
{
    if (!begin_call(job))
        return NULL;
    faro_bytes *records = malloc(RECORDS_PER_CALL * sizeof *records);
    if (!records)
        return end_call(job, PyErr_NoMemory());
    size_t count;
    faro_status status = WITHOUT_GIL(faro_job_next(job->handle, records, RECORDS_PER_CALL, &count));
    PyObject *list = status ? none_or_failure(status) : list_of_records(records, count);
    free(records);
    return end_call(job, list);
}

static PyObject *job_header(struct job_object *job, PyObject *Py_UNUSED(none))
{
    return begin_call(job) ? end_call(job, bytes_object(faro_job_header(job->handle))) : NULL;
}

static PyObject *job_open_stream(struct job_object *job, PyObject *Py_UNUSED(none))
{
    const char *plan;
    if (!begin_call(job))
        return NULL;
    /* If the job still has a plan after a failure, the only trouble is that its result is text. */
    faro_status status = WITHOUT_GIL(faro_job_output_arrow(job->handle, &job->output));
    if (status && faro_job_report(job->handle, FARO_REPORT_PLAN, &plan))
        return end_call(job, none_or_failure(status));
    return end_call(job, PyBool_FromLong(!status));
}

/* A stream's errno value says less than the status that the job has kept. */
static PyObject *raise_stream_failure(struct job_object *job)
{
    char *message = strdup(job->output.get_last_error(&job->output) ?: "the stream failed");
    if (!message)
        return PyErr_NoMemory();
    const char *unused;
    raise_failure(faro_job_report(job->handle, FARO_REPORT_PLAN, &unused) ?: FARO_E_IO, message);
    free(message);
    return NULL;
}

static PyObject *job_schema(struct job_object *job, PyObject *Py_UNUSED(none))
{
    struct ArrowSchema schema;
    if (!begin_call(job))
        return NULL;
    int error = WITHOUT_GIL(job->output.get_schema(&job->output, &schema));
    return end_call(job, error ? raise_stream_failure(job) : capsule_of_schema(&schema));
}

static PyObject *job_next_batch(struct job_object *job, PyObject *Py_UNUSED(none))
{
    struct ArrowArray batch;
    if (!begin_call(job))
        return NULL;
    int error = WITHOUT_GIL(job->output.get_next(&job->output, &batch));
    return end_call(job, error           ? raise_stream_failure(job)
                         : batch.release ? capsule_of_array(&batch)
                                         : Py_NewRef(Py_None));
}

static PyObject *job_progress(struct job_object *job, PyObject *Py_UNUSED(none))
{
    faro_progress now = {.size = sizeof now};
    if (job->handle)
        faro_job_progress(job->handle, &now);
    return Py_BuildValue("(zKKKK)", now.phase, (unsigned long long)now.done_bytes,
                         (unsigned long long)now.total_bytes, (unsigned long long)now.records_in,
                         (unsigned long long)now.records_out);
}

static PyObject *job_take_warnings(struct job_object *job, PyObject *Py_UNUSED(none))
{
    PyObject *list = PyList_New(0);
    struct warning *warning = atomic_exchange(&job->warnings, NULL);
    for (struct warning *earlier; warning; warning = earlier) {
        PyObject *text = list ? PyBytes_FromString(warning->text) : NULL;
        if (!text || PyList_Insert(list, 0, text) < 0)
            Py_CLEAR(list);
        Py_XDECREF(text);
        earlier = warning->earlier;
        free(warning);
    }
    return list;
}

static PyObject *job_close(struct job_object *job, PyObject *Py_UNUSED(none))
{
    job->closing = true;
    if (!job->busy)
        destroy(job);
    else if (job->owner == getpid())
        faro_job_cancel(job->handle);
    return Py_NewRef(Py_None);
}

/* clang-format off */
#define METHOD(name, flags) {#name, (PyCFunction)job_##name, flags, NULL}
/* clang-format on */

static PyMethodDef methods[] = {
    METHOD(set, METH_VARARGS),
    METHOD(add_path, METH_VARARGS),
    METHOD(add_stream, METH_VARARGS),
    METHOD(run, METH_NOARGS),
    METHOD(plan, METH_NOARGS),
    METHOD(statistics, METH_NOARGS),
    METHOD(next_records, METH_NOARGS),
    METHOD(header, METH_NOARGS),
    METHOD(open_stream, METH_NOARGS),
    METHOD(schema, METH_NOARGS),
    METHOD(next_batch, METH_NOARGS),
    METHOD(progress, METH_NOARGS),
    METHOD(take_warnings, METH_NOARGS),
    METHOD(close, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, job_new},
    {Py_tp_dealloc, job_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec job_spec = {"faro._native.Job", sizeof(struct job_object), 0, Py_TPFLAGS_DEFAULT,
                        slots};
