"""The memory that a server's processes use, beyond shared buffers."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scripts.server import Server


def private_bytes(pid: int | str) -> int:
    with suppress(OSError):  # It may have exited.
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                return int(line.split()[1]) * 1024
    return 0


def _in_use(server: Server) -> int:
    postmaster = server.pid
    children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
    return sum(map(private_bytes, children)) + shutil.disk_usage("/dev/shm").used


@contextmanager
def peak_memory(server: Server) -> Iterator[Callable[[], int]]:
    """Sample private and dynamic shared memory. The function given returns their largest growth."""
    samples = [_in_use(server)]
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(_in_use(server))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield lambda: max(samples) - samples[0]
    finally:
        done.set()
        sampler.join()
