"""A threaded server of lines. Each line names what to do before the answer."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time

lock = threading.Lock()
PAGE = 4096


def hold_lock() -> None:
    with lock:
        time.sleep(0.25)


def touch(memory: mmap.mmap, step: int) -> None:
    memory[::step]


def act(command: str, argument: str) -> None:
    if command == "ping":
        with lock:
            pass
    elif command == "hold":
        threading.Thread(target=hold_lock).start()
    elif command == "crunch":
        threading.Thread(target=pow, args=(7, 1_500_000)).start()
    elif command == "flock":
        with open(argument, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
    elif command == "lockf":
        with open(argument, "a") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
    elif command == "sync":
        os.fsync(os.open(argument, os.O_RDONLY))
    elif command == "fault":
        memory = mmap.mmap(os.open(argument, os.O_RDONLY), 0, prot=mmap.PROT_READ)
        memory.madvise(mmap.MADV_RANDOM)
        touch(memory, 4 * PAGE)
    elif command == "allocate":
        memory = mmap.mmap(-1, 400 << 20, flags=mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[::PAGE] = bytes(len(memory) // PAGE)
    elif command == "populate":
        # Unlike the mmap module, ctypes lets go of the GIL.
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
        arguments = (None, 600 << 20, mmap.PROT_WRITE, flags, -1, 0)
        filler = threading.Thread(target=ctypes.CDLL(None).mmap, args=arguments)
        filler.start()
        while filler.is_alive():
            mmap.mmap(-1, PAGE).close()
            time.sleep(0.001)
    elif command == "log":
        os.write(os.open(argument, os.O_WRONLY), bytes(200_000))
    elif command == "run":
        subprocess.run(argument, shell=True, check=True)
    elif command == "send":
        with socket.create_connection(("127.0.0.1", int(argument))) as peer:
            peer.sendall(bytes(20 << 20))
    elif command == "connect":
        socket.create_connection(("127.0.0.1", int(argument))).close()
    elif command == "resolve":
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            peer.settimeout(0.3)
            peer.connect(("127.0.0.1", int(argument)))
            peer.send(b"?")
            with contextlib.suppress(TimeoutError):
                peer.recv(1)


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for line in self.rfile:
            command, _, argument = line.decode().strip().partition(" ")
            act(command, argument)
            self.wfile.write(b"ok\n")


socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
