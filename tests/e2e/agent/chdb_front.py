"""Serves chDB, a current ClickHouse engine without a server, by ClickHouse's HTTP protocol.

Usage: python3 -m agent.chdb_front LIBRARY FOLDER PORT PASSWORD

The engine parses, plans and stores all. This file stands in only for the server's login, its
unpacking of a request's body, and its refusal of a query_id that is in use.
"""

import base64
import contextlib
import ctypes
import http.server
import struct
import sys
import tempfile
import threading
import uuid

from agent.mocks import Handler, Refusal, demand

POINTER, TEXT = ctypes.c_void_p, ctypes.c_char_p
CHECKSUM_SIZE = 16
NOT_SETTINGS = {"query", "query_id", "database", "default_format", "decompress",
                "wait_end_of_query"}


def unpack(body):
    plain, lz4 = [], ctypes.CDLL("liblz4.so.1")
    while body:
        method, packed, size = struct.unpack_from("<BII", body, CHECKSUM_SIZE)
        piece, body = body[CHECKSUM_SIZE + 9:CHECKSUM_SIZE + packed], body[CHECKSUM_SIZE + packed:]
        room = ctypes.create_string_buffer(size)
        demand(method == 0x82 and lz4.LZ4_decompress_safe(piece, room, len(piece), size) == size,
               500, "Code: 271. DB::Exception: the body cannot be unpacked")
        plain.append(room.raw)
    return b"".join(plain)


class Front:
    def __init__(self, library, folder, password):
        self.engine, self.folder, self.password = ctypes.CDLL(library), folder, password
        for name, result, *arguments in [
                ("connect", ctypes.POINTER(POINTER), ctypes.c_int, ctypes.POINTER(TEXT)),
                ("close_conn", None, POINTER), ("query", POINTER, POINTER, TEXT, TEXT),
                ("result_error", TEXT, POINTER), ("result_buffer", POINTER, POINTER),
                ("result_length", ctypes.c_size_t, POINTER),
                ("destroy_query_result", None, POINTER)]:
            function = getattr(self.engine, f"chdb_{name}")
            function.restype, function.argtypes = result, arguments
        self.running, self.lock = set(), threading.Lock()
        self.first = self.connect()  # The engine ends with its last connection.

    def connect(self):
        words = [b"clickhouse", f"--path={self.folder}/data".encode(),
                 f"--config-file={self.folder}/config.xml".encode()]
        with self.lock:
            return self.engine.chdb_connect(len(words), (TEXT * len(words))(*words))

    def run(self, connection, sql, output="TabSeparated"):
        result = self.engine.chdb_query(connection[0], sql.encode(), output.encode())
        error = self.engine.chdb_result_error(result)
        text = ctypes.string_at(self.engine.chdb_result_buffer(result),
                                self.engine.chdb_result_length(result))
        self.engine.chdb_destroy_query_result(result)
        demand(not error, 500, (error or b"").decode(errors="replace"))
        return text.decode(errors="replace")

    def claim(self, cleanups, query_id):
        with self.lock:
            demand(query_id not in self.running, 500,
                   f"Code: 216. DB::Exception: Query with id = {query_id} is already running.")
            self.running.add(query_id)
        cleanups.callback(self.running.remove, query_id)

    def answer(self, request, cleanups):
        login = "Basic " + base64.b64encode(f"default:{self.password}".encode()).decode()
        demand(request.headers["Authorization"] == login
               or request.headers["X-ClickHouse-Key"] == self.password, 403,
               "Code: 516. DB::Exception: default: Authentication failed")
        self.claim(cleanups, request.query.get("query_id", uuid.uuid4()))
        connection = self.connect()
        cleanups.callback(self.engine.chdb_close_conn, connection)
        for name in request.query.keys() - NOT_SETTINGS:
            self.run(connection, f"SET {name} = '{request.query[name]}'")
        if "database" in request.query:
            self.run(connection, f"USE {request.query['database']}")
        if request.method == "GET":
            self.run(connection, "SET readonly = 2")
        sql = request.query.get("query") or request.body.decode()
        if "decompress" in request.query:
            rows = cleanups.enter_context(tempfile.NamedTemporaryFile(dir=self.folder))
            rows.write(unpack(request.body))
            rows.flush()
            sql = sql.replace(" FORMAT ", f" FROM INFILE '{rows.name}' FORMAT ")
        return self.run(connection, sql, request.query.get("default_format", "TabSeparated"))

    def take(self, request):
        try:
            with contextlib.ExitStack() as cleanups:
                return 200, self.answer(request, cleanups)
        except Refusal as refusal:
            return refusal.args


if __name__ == "__main__":
    library, folder, port, password = sys.argv[1:]
    front = Front(library, folder, password)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    server.mock = front
    server.serve_forever()
