"""A server on 127.0.0.1 that stands in for both hosts, and goes wrong on request."""

import gzip
import hashlib
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nibabel as nib
import numpy as np


def nifti(seed, shape=(6, 8, 8), spacing_mm=3.0):
    """Stored without compression, so that one shape always gives one length."""
    array = np.random.default_rng(seed).integers(0, 3, shape).astype(np.uint8)
    return gzip.compress(nib.Nifti1Image(array, np.diag([spacing_mm, 2, 2, 1])).to_bytes(), 0, mtime=0)


def image_path(number):
    return f"/images/case_{number:05}.nii.gz"


def label_path(number):
    return f"/labels/case_{number:05}/segmentation.nii.gz"


@dataclass
class File:
    """`mishaps` meet the next requests in turn: a status to answer with, "cut" or "stall" halfway through."""

    content: bytes
    mishaps: list = field(default_factory=list)
    redirect: dict | None = None
    takes_ranges: bool = True
    has_tag: bool = True
    has_length: bool = True

    def link(self, **headers):
        """Answer as Hugging Face does: with a redirect that states the hash and the size."""
        sha256 = hashlib.sha256(self.content).hexdigest()
        self.redirect = {"X-Linked-ETag": f'"{sha256}"', "X-Linked-Size": len(self.content)}
        self.redirect |= {name.replace("_", "-"): value for name, value in headers.items()}


class Server(ThreadingHTTPServer):
    def __init__(self, numbers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {image_path(number): File(nifti(number)) for number in numbers}
        self.files |= {label_path(number): File(nifti(1000 + number)) for number in numbers}
        self.ranges = defaultdict(list)
        self.stalled, self.closing = threading.Event(), threading.Event()
        self.barrier = None

    def handle_error(self, request, client_address):
        """A client may hang up on a reply that it does not want."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, signature = self.path.partition("?")
        file = self.server.files.get(path)
        if file and file.redirect and not signature:
            return self.answer(302, {"Location": f"{path}?signature=a%2Fb", **file.redirect})
        self.server.ranges[path].append(self.headers["Range"])
        if self.server.barrier:
            self.server.barrier.wait()
        mishap = 404 if not file else file.mishaps.pop(0) if file.mishaps else None
        if isinstance(mishap, int):
            return self.answer(mishap, {})
        self.send_file(file, mishap)

    def send_file(self, file, mishap):
        size = len(file.content)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if file.takes_ranges else 0
        if start and start >= size:
            return self.answer(416, {})
        body = file.content[start:]
        headers = {"Content-Length": len(body)} if file.has_length else {}
        if file.has_tag:  # As long as a SHA-256 of the content, but another hash.
            headers["ETag"] = f'"{hashlib.sha3_256(file.content).hexdigest()}"'
        if start:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        self.answer(206 if start else 200, headers)
        self.wfile.write(body[: len(body) // 2] if mishap else body)
        if mishap == "stall":
            self.server.stalled.set()
            self.server.closing.wait()

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
