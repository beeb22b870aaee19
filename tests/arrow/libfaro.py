"""Runs jobs of libfaro.so, whose path is the script's first argument, on pyarrow's streams."""

import ctypes
import json
import sys

import pyarrow as pa

lib = ctypes.CDLL(sys.argv[1])
lib.faro_message.restype = ctypes.c_char_p
Stream = ctypes.c_void_p * 5
Warn = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)


class FaroError(Exception):
    pass


def check(status: int) -> None:
    if status:
        raise FaroError(lib.faro_message().decode())


class Job:
    """An input is a path, a table or a reader. Options are named as keywords."""

    def __init__(self, kind: str, *inputs: object, **options: object) -> None:
        self.handle = ctypes.c_void_p()
        self.warnings = warnings = []
        self.warn = Warn(lambda _, message: warnings.append(message.decode()))
        check(lib.faro_job_create(None, kind.encode(), ctypes.byref(self.handle)))
        check(lib.faro_job_on_warning(self.handle, self.warn, None))
        for name, value in options.items():
            text = None if value is True else str(value).encode()
            check(lib.faro_job_set(self.handle, name.replace("_", "-").encode(), text))
        for number, given in enumerate(inputs):
            if isinstance(given, str):
                check(lib.faro_job_add_input(self.handle, given.encode()))
                continue
            stream = Stream()
            reader = given.to_reader() if isinstance(given, pa.Table) else given
            reader._export_to_c(ctypes.addressof(stream))
            check(lib.faro_job_add_input_arrow(self.handle, stream, b"stream %d" % number))

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        lib.faro_job_destroy(self.handle)

    def run(self) -> None:
        check(lib.faro_job_run(self.handle))

    def reader(self) -> pa.RecordBatchReader:
        stream = Stream()
        check(lib.faro_job_output_arrow(self.handle, stream))
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def statistics(self) -> dict:
        text = ctypes.c_char_p()
        check(lib.faro_job_report(self.handle, 1, ctypes.byref(text)))
        return json.loads(text.value)


def pull(kind: str, *inputs: object, **options: object) -> pa.Table:
    with Job(kind, *inputs, **options) as job:
        table = job.reader().read_all()
    table.validate(full=True)
    return table


def run(kind: str, *inputs: object, **options: object) -> None:
    with Job(kind, *inputs, **options) as job:
        job.run()


def refusal(function: object, *arguments: object, **options: object) -> str:
    try:
        function(*arguments, **options)
    except (FaroError, OSError, pa.ArrowException) as error:
        return str(error)
    raise AssertionError("it did not fail")
