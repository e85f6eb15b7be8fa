"""The web app of test/support/traffic.ts, where its variables are described. Compose would read a dollar sign here."""

import os
import signal
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

VERSION = os.environ.get("APP_VERSION", "1")
CRASH = os.environ.get("APP_CRASH")
DATA = os.environ.get("APP_DATA")


class Site(BaseHTTPRequestHandler):
    def respond(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "POST":
            self.record(body, query.get("witness"))
        time.sleep(float(query.get("seconds", 0)))
        answer = VERSION.encode() + b" " + body
        self.send_response(500 if CRASH == "answers" else int(query.get("status", 200)))
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = respond

    def record(self, body, witness):
        if DATA:
            with open(os.path.join(DATA, "posts"), "ab") as posts:
                posts.write(body + b"\n")
        # The sender is told over a connection of its own, since a replaced container takes its records with it.
        if witness:
            host, port = witness.split(":")
            with socket.socket() as connection:
                connection.connect((host, int(port)))
                connection.sendall(body)


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


# It drops the requests in progress, as many real apps do.
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
print("Starting version", VERSION, flush=True)
time.sleep(float(os.environ.get("APP_START_SECONDS", 0)))
if CRASH == "start":
    sys.exit("Crashed as APP_CRASH asks.")
Server(("0.0.0.0", int(os.environ.get("APP_PORT", 8000))), Site).serve_forever()
