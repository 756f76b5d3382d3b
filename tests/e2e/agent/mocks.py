"""HTTP servers on loopback that do as a test says, and two as strict as Pyroscope and S3."""

import base64
import collections
import contextlib
import gzip
import hashlib
import hmac
import http.client
import http.server
import re
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse

HANG, CUT = "hang", "cut"
Request = collections.namedtuple("Request", "method target path query headers body time")


def closed_port(case):
    """The address of a port that is ours, and refuses connections."""
    holder = socket.socket()
    case.addCleanup(holder.close)
    holder.bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{holder.getsockname()[1]}"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        url = urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, url.path,
                          dict(urllib.parse.parse_qsl(url.query)), self.headers, body,
                          time.monotonic())
        answer = self.server.mock.take(request)
        if answer == HANG:
            self.rfile.read()
        if answer in (HANG, CUT):
            self.close_connection = True
            return
        status, text, headers = (*answer, {})[:3]
        data = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = serve

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Mock:
    """Gives the answers in `script` first, then `always`, or else that of accept(). Each is HANG,
    CUT, or a status, a text and perhaps headers."""

    def __init__(self, case, tls=False):
        self.requests, self.accepted, self.script, self.always = [], [], [], None
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.mock = self
        self.url = f"http{'s' * tls}://127.0.0.1:{self.server.server_port}"
        if tls:
            self.certificate = self.secure(case.tmp)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        case.addCleanup(self.server.server_close)
        case.addCleanup(self.server.shutdown)

    def secure(self, folder):
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=mock", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                       check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        return certificate

    def take(self, request):
        answer = self.script.pop(0) if self.script else self.always or self.accept(request)
        self.requests.append(request)
        return answer

    def accept(self, request):
        self.accepted.append(request)
        return 200, ""


class Relay(Mock):
    """Passes requests on to a real server, so that a test can strike within an upload."""

    def __init__(self, case, port):
        super().__init__(case)
        self.port, self.trap = port, None

    def strike(self, pattern, nth, action, whole):
        """At the nth request that matches: once the server has half of the body, or else has
        answered to the `whole`. The agent never gets that answer."""
        self.trap = [pattern, nth, action, whole]

    def is_struck(self, request):
        if self.trap and re.search(self.trap[0], urllib.parse.unquote(request.target)):
            self.trap[1] -= 1
        return self.trap and self.trap[1] == 0

    def accept(self, request):
        trap = self.is_struck(request) and self.trap
        body = request.body[:len(request.body) // 2] if trap and not trap[3] else request.body
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as server, \
                contextlib.suppress(ConnectionError):
            headers = {name: text for name, text in request.headers.items() if name != "Expect"}
            server.request(request.method, request.target, body, headers)
            if body == request.body:
                answer = server.getresponse()
                answer = answer.status, answer.read().decode(errors="replace")
            if not trap:
                return answer
            trap[2]()
            self.trap = None
        return CUT


def varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def message(data):
    """A protocol buffer's values, by their field's number."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def numbers(values):
    """A repeated number, packed or not."""
    found = []
    for value in values:
        at = 0
        if isinstance(value, int):
            found.append(value)
        while not isinstance(value, int) and at < len(value):
            number, at = varint(value, at)
            found.append(number)
    return found


class Refusal(Exception):
    pass


def demand(condition, status, why):
    if not condition:
        raise Refusal(status, why)


class LockedBucket(Mock):
    """Checks signatures by Amazon's rules, and wants a checksum, as a bucket with Object Lock
    does. It lists one object on each page, and its tokens have all that base64 can hold."""

    def __init__(self, case, key_id, secret):
        super().__init__(case)
        self.key_id, self.secret, self.objects = key_id, secret, {}

    def check_signature(self, request):
        parts = re.fullmatch(rf"AWS4-HMAC-SHA256 Credential={self.key_id}/(\S+), ?"
                             r"SignedHeaders=(\S+), ?Signature=(\w+)",
                             request.headers.get("Authorization", ""))
        demand(parts, 403, "no signature")
        scope, names, signature = parts[1], parts[2].split(";"), parts[3]
        demand(names == sorted(names) and all(
            name.lower() in names for name in request.headers
            if re.match("host|x-amz-|content-md5", name, re.I)), 403, "a header is not signed")
        canonical = "\n".join([
            request.method, urllib.parse.quote(urllib.parse.unquote(request.path)),
            urllib.parse.urlencode(sorted(request.query.items()), quote_via=urllib.parse.quote),
            *(f"{name}:{request.headers[name]}" for name in names), "", parts[2],
            request.headers["x-amz-content-sha256"]])
        key = f"AWS4{self.secret}".encode()
        for text in *scope.split("/"), "\n".join([
                "AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope,
                hashlib.sha256(canonical.encode()).hexdigest()]):
            key = hmac.digest(key, text.encode(), "sha256")
        demand(key.hex() == signature, 403, "the signature does not match")

    def page(self, query):
        keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")))
        at = int(query.get("continuation-token", "+/0=").removeprefix("+/").removesuffix("="))
        return ("<ListBucketResult>"
                + "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys[at:at + 1])
                + f"<NextContinuationToken>+/{at + 1}=</NextContinuationToken>"
                * (at + 1 < len(keys)) + "</ListBucketResult>")

    def accept(self, request):
        key = urllib.parse.unquote(request.path).split("/", 2)[2]
        try:
            self.check_signature(request)
            if request.method == "GET":
                demand(not key or key in self.objects, 404, "no such key")
                return 200, self.objects[key] if key else self.page(request.query)
            demand(base64.b64decode(request.headers.get("Content-MD5", ""))
                   == hashlib.md5(request.body).digest(), 400, "no checksum, or a wrong one")
        except Refusal as refusal:
            return refusal.args
        self.objects[key] = request.body
        return super().accept(request)


Upload = collections.namedtuple("Upload", "service labels series samples seconds request")


class Pyroscope(Mock):
    """Refuses what the server refuses, and also what it would drop or cut without a word."""

    def accept(self, request):
        try:
            demand(request.method == "POST" and request.path == "/ingest", 404, "no such page")
            demand(request.query.get("format") == "pprof", 422, "not folded stacks")
            self.accepted.append(Upload(*self.read_name(request.query.get("name", "")),
                                        *self.read_profile(request), request))
        except Refusal as refusal:
            return refusal.args
        return 200, ""

    @staticmethod
    def read_name(name):
        parts = re.fullmatch(r"([\w./-]+)(?:\{([^}]*)\})?", name, re.A)
        demand(parts, 400, "invalid name")
        pairs = [pair.partition("=")[::2] for pair in (parts[2] or "").split(",") if pair]
        for key, value in pairs:
            demand(re.fullmatch(r"[\w.]{1,1024}", key, re.A), 400, "invalid label key")
            demand(0 < len(value.encode()) <= 2048 and "\ufffd" != value, 422, "invalid value")
        demand(len(dict(pairs)) == len(pairs) <= 24, 422, "too many labels, or one twice")
        return parts[1], dict(pairs)

    @staticmethod
    def read_profile(request):
        data = gzip.decompress(request.body)
        demand(len(data) < 2_000_000, 429, "more than the burst")
        profile = message(data)
        demand(all(text.decode(errors="ignore").encode() == text for text in profile[6]), 422,
               "invalid UTF-8")
        types = [profile[6][message(each)[1][0]].decode() for each in profile[1]]
        demand(not any("-" in name for name in types), 422, "invalid type")
        demand(all(message(each)[1] for each in profile[3] + profile[4] + profile[5]), 422, "id 0")
        demand(0 < len(profile[2]) <= 16_000, 422, "no samples, or too many")
        for sample in map(message, profile[2]):
            values = numbers(sample[2])
            demand(len(values) == len(types) and 0 < max(values) < 1 << 63, 422, "invalid values")
            demand(0 < len(numbers(sample[1])) <= 1000, 422, "invalid stack")
        start, duration = profile[9][0], profile[10][0]
        demand(-3600 < start / 1e9 - time.time() < 600, 422, "outside the window")
        demand(str(start) == request.query["from"] < request.query["until"], 422, "times differ")
        series = ("wall" if "wall" in types else "process_cpu" if types[0] == "samples"
                  else "memory" if "alloc_" in types[0] else types[-1])
        return series, len(profile[2]), duration / 1e9
