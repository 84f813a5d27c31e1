"""Spends 70% of its CPU time in `price` and 30% in `Läger.count`, and waits in two places."""

import ctypes
import sys
import threading
import time


def price(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum([n * n for n in range(2000)])  # The hot line.


class Läger:
    def count(self, seconds: float) -> None:
        end = time.thread_time() + seconds
        total = 0
        while time.thread_time() < end:
            for n in range(2000):
                total += n % 7


def compare(_one: int, _other: int) -> int:
    Läger().count(0.03)
    return 0


def sort_in_c() -> None:
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def await_supplier() -> None:
    time.sleep(0.04)


def await_customers() -> None:
    threading.Event().wait()


def main() -> None:
    threading.Thread(target=await_customers, daemon=True).start()
    print("open", flush=True)
    for _ in range(int(sys.argv[1])):
        price(0.07)
        sort_in_c()
        await_supplier()


main()
