#include "native.h"

#include "base/option_names.h"

static PyObject *failure_type;

PyObject *raise_failure(faro_status status, const char *message)
{
    PyObject *arguments = Py_BuildValue("(iy)", (int)status, message);
    if (arguments)
        PyErr_SetObject(failure_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

static faro_status describe(const char *path, faro_description *description, char *message)
{
    faro_engine *engine = NULL;
    faro_dataset *dataset = NULL;
    faro_status status = faro_engine_open(NULL, &engine)
                             ?: faro_dataset_open(engine, path, &dataset)
                             ?: faro_dataset_describe(dataset, description);
    snprintf(message, MESSAGE_BYTES, "%s", faro_message());
    faro_dataset_close(dataset);
    faro_engine_close(engine);
    return status;
}

static PyObject *describe_dataset(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    faro_description found = {.size = sizeof found};
    char message[MESSAGE_BYTES];
    PyThreadState *thread = PyEval_SaveThread();
    faro_status status = describe(path, &found, message);
    PyEval_RestoreThread(thread);
    return status ? raise_failure(status, message)
                  : Py_BuildValue("(IKK)", found.partitions, (unsigned long long)found.records,
                                  (unsigned long long)found.bytes);
}

static PyMethodDef functions[] = {
    {"describe_dataset", describe_dataset, METH_VARARGS, NULL},
    {"export_stream", export_stream, METH_O, NULL},
    {"end_exports", end_exports, METH_NOARGS, NULL},
    {"watch_interrupts", watch_interrupts, METH_O, NULL},
    {"count_interrupts", count_interrupts, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "faro._native", .m_size = -1,
                                     .m_methods = functions};
    /* The module has its own copy of the library, so no other user of it is affected. */
    process_option_style = OPTIONS_AS_KEYWORDS;

    PyObject *module = PyModule_Create(&definition);
    PyObject *job_type = module ? PyType_FromSpec(&job_spec) : NULL;
    failure_type = job_type ? PyErr_NewException("faro._native.Failure", NULL, NULL) : NULL;
    if (!failure_type || PyModule_AddObjectRef(module, "Job", job_type) < 0 ||
        PyModule_AddObjectRef(module, "Failure", failure_type) < 0 ||
        PyModule_AddStringConstant(module, "version", faro_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(job_type);
    return module;
}
