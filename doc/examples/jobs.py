"""jobs.py - records events from Python, through ctypes and the functions that need no macros.

    python3 jobs.py
"""

import contextlib
import ctypes
import sys

FREC_INSTANT, FREC_TIMED = 0, 1


class Value(ctypes.Union):
    _fields_ = [("u", ctypes.c_uint64), ("i", ctypes.c_int64), ("f", ctypes.c_double),
                ("s", ctypes.c_char_p)]


MEMBERS = {"bool": "u", "u32": "u", "u64": "u", "size": "u", "addr": "u", "i32": "i", "i64": "i",
           "nanos": "i", "f64": "f", "str": "s", "label": "s"}

lib = ctypes.CDLL("libflightrec.so.0")
lib.frec_error.restype = ctypes.c_char_p
lib.frec_enabled.restype = ctypes.c_bool
lib.frec_begin.restype = ctypes.c_uint64
lib.frec_end.argtypes = [ctypes.c_void_p, ctypes.c_uint64, ctypes.POINTER(Value)]


def check(status):
    if status:
        raise OSError(-status, lib.frec_error().decode(errors="replace"))


class Event:
    """An event type. Its fields are given as name="kind"."""

    def __init__(self, name, flags, /, **fields):
        self.members = [MEMBERS[kind] for kind in fields.values()]
        self.type = ctypes.c_void_p()
        text = ", ".join(f"{kind} {field}" for field, kind in fields.items())
        check(lib.frec_define(name.encode(), flags, text.encode(), ctypes.byref(self.type)))

    def pack(self, values):
        """The library trusts the number and kinds of the values, so they are checked here."""
        packed = (Value * len(self.members))()
        for slot, member, value in zip(packed, self.members, values, strict=True):
            setattr(slot, member, value.encode() if member == "s" and value is not None else value)
        return packed

    def emit(self, *values):
        if lib.frec_enabled(self.type):
            lib.frec_emit(self.type, self.pack(values))

    @contextlib.contextmanager
    def timed(self, *values):
        began = lib.frec_begin(self.type)
        try:
            yield
        finally:
            if began:
                lib.frec_end(self.type, began, self.pack(values))


job = Event("app.Job", FREC_TIMED, id="u64", name="str")
failure = Event("app.Failure", FREC_INSTANT, error="label")

try:
    check(lib.frec_start(b"dir=rec"))
except OSError as error:
    print("not recording:", error.strerror, file=sys.stderr)

for number, text in enumerate(["42", "Größe"], 1):
    try:
        with job.timed(number, text):
            print(int(text))
    except ValueError as error:
        failure.emit(type(error).__name__)
