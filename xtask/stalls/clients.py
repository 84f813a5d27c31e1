"""Just enough of each protocol to ask and wait for the answer."""

import socket
import struct
import subprocess


class Connection:
    def __init__(self, address: int | str) -> None:
        """To a port on loopback, or to a Unix socket."""
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address))
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        self.reader = self.socket.makefile("rb")

    def line(self, request: str) -> bytes:
        """Redis's inline commands, and our own servers."""
        self.socket.sendall(request.encode() + b"\r\n")
        answer = self.reader.readline()
        if not answer or answer.startswith(b"-"):
            raise ConnectionError(f"{request}: {answer!r}")
        return answer

    def http(self, path: str) -> None:
        self.socket.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        length = 0
        while (header := self.reader.readline().lower()).strip():
            if header.startswith(b"content-length:"):
                length = int(header.split(b":")[1])
        self.reader.read(length)


class Postgres(Connection):
    def __init__(self, address: int | str) -> None:
        super().__init__(address)
        self.exchange(b"", struct.pack("!I", 3 << 16) + b"user\0postgres\0\0")

    def query(self, sql: str) -> None:
        self.exchange(b"Q", sql.encode() + b"\0")

    def exchange(self, kind: bytes, body: bytes) -> None:
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        while kind != b"Z":
            kind = self.reader.read(1)
            text = self.reader.read(struct.unpack("!I", self.reader.read(4))[0] - 4)
            if kind == b"E":
                raise ConnectionError(repr(text))


def converse(process: "subprocess.Popen[bytes]", request: str) -> None:
    """Writes a line to a program, and waits for one back."""
    assert process.stdin and process.stdout
    process.stdin.write(request.encode() + b"\n")
    if not process.stdout.read(4096):
        raise ConnectionError(f"{process.args!r} ended on {request}")
