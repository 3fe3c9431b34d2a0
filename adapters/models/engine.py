"""The program that serves one embedded model, as a child of the process that uses it.

llama.cpp's server takes over SIGINT and SIGTERM, writes to stderr, holds the GIL while it loads and
aborts when memory runs out. None of that can reach a host from a process of its own.

It reads an `Order` from stdin and writes reports to stdout, one JSON line each. It ends when stdin does,
which is also what happens when the parent is killed.
"""

import os
import signal
import sys
import threading
import time
from typing import Any

import msgspec

from ...core.errors import UsageError
from .sources import Source
from .weights import gguf_file


class Order(msgspec.Struct):
    source: Source
    key: str
    context_tokens: int
    slots: int


class Advanced(msgspec.Struct, tag=True):
    label: str
    done: int
    total: int


class Listening(msgspec.Struct, tag=True):
    url: str


class Failed(msgspec.Struct, tag=True):
    message: str


Report = Advanced | Listening | Failed
_preparing = threading.Event()


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    reports = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def report(news: Report) -> None:
        reports.write(msgspec.json.encode(news) + b"\n")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    _preparing.set()
    threading.Thread(target=_end_with_stdin, daemon=True).start()
    try:
        llama = _import_llama()
        path = gguf_file(order.source, lambda label, done, total: report(Advanced(label, done, total)))
        _preparing.clear()
        server = llama.Server(_parameters(llama, order, str(path)))
    except UsageError as error:
        report(Failed(str(error)))
    except OSError as error:
        report(Failed(f"Cannot store the embedded model ({error}). Free some space, or set XDG_CACHE_HOME."))
    else:
        report(Listening(server.listening_address))
        threading.Event().wait()


def _end_with_stdin() -> None:
    os.read(0, 1)
    if _preparing.is_set():
        # Give a download or a conversion a moment to delete its unfinished file.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(0.5)
    os._exit(0)


def _import_llama() -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        if "libgomp" in str(error):
            raise UsageError(
                "The embedded model needs the OpenMP library, libgomp. Install it with "
                "`apt-get install libgomp1` or `dnf install libgomp`, or choose another --model."
            ) from None
        raise UsageError(
            f"Cannot load xllamacpp ({error}). Reinstall it, or choose another --model."
        ) from None
    return xllamacpp


def _parameters(llama: Any, order: Order, path: str) -> Any:
    p = llama.CommonParams()
    p.model.path = path
    p.hostnames, p.port, p.api_keys = ["127.0.0.1"], 0, [order.key]
    p.ui = p.endpoint_slots = p.warmup = p.fit_params = False
    p.verbosity = 1  # Errors only.
    p.n_gpu_layers = 999  # Every layer on Metal; a build with no GPU ignores it.
    p.n_parallel = order.slots
    p.n_ctx = order.slots * order.context_tokens
    p.cpuparams.n_threads = p.cpuparams_batch.n_threads = threads()
    # An idle keep-alive connection holds one of these.
    p.n_threads_http = 32
    # With no preference among slots, every call looks in the store of earlier prompts for its longest prefix.
    p.slot_prompt_similarity = 0
    p.cache_ram_mib = 1024
    p.prefill_assistant = False
    return p


def threads() -> int:
    """Every layer waits for its slowest thread, so one thread too many costs far more than one too few."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Past four, half of what the system counts tends to be hyperthreads or efficiency cores.
    return min(cores, max(4, cores // 2), 16)


if __name__ == "__main__":
    main()
