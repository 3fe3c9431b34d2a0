"""What afterplay itself costs for each model call, at the paper's budget, through the command line.

    .venv/bin/python benchmarks/speed.py [--game GAME] [--concurrency N] [--latency SECONDS]

A scripted endpoint in this process answers over HTTP on loopback. The run is a child process, so its CPU
time and peak memory are its own, start-up included. Run it on a quiet machine.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random

from afterplay.testing import LoopbackEndpoint, scripted_reply

AFTERPLAY = str(Path(sys.executable).with_name("afterplay"))


def measure(*arguments):
    """A command's JSON, its seconds on the clock and on the CPU, and its peak memory in MiB."""
    began = time.perf_counter()
    child = subprocess.Popen([AFTERPLAY, *arguments, "--json"], stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"afterplay {' '.join(arguments)} failed: {output.decode()}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return json.loads(output), time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="KuhnPoker-v0-short")
    parser.add_argument("--concurrency", type=int, default=50)
    parser.add_argument("--latency", type=float, default=0.2, help="the median; log-normal with sigma 0.5")
    options = parser.parse_args()

    def latency(key):
        return options.latency * math.exp(Random(key).gauss(0, 0.5))

    with tempfile.TemporaryDirectory() as home:
        with LoopbackEndpoint(partial(scripted_reply, length=400), latency) as endpoint:
            run, seconds, cpu, peak = measure(
                *("learn", "game", options.game, "--preset", "paper", "--home", home),
                *(
                    "--model",
                    "scripted",
                    "--base-url",
                    endpoint.url,
                    "--concurrency",
                    str(options.concurrency),
                ),
            )
        disk = sum(file.stat().st_size for file in Path(home).iterdir())
        replayed, replay_seconds, _, replay_peak = measure("replay", run["path"])
    calls = run["calls"]
    print(
        f"{options.game}: {run['episodes']:,} games, {run['voided']} voided, {calls:,} calls, {seconds:.1f} s"
    )
    print(f"CPU per call   {1000 * cpu / calls:.3f} ms")
    print(f"Slots busy     {endpoint.busy_seconds / options.concurrency / seconds:.1%} of the whole command")
    print(f"Disk per call  {disk / calls:,.0f} bytes")
    print(f"Peak memory    {peak:.0f} MiB")
    print(f"Replay         {calls / replay_seconds:,.0f} calls/s in {replay_peak:.0f} MiB,", end=" ")
    print("identical" if replayed["identical"] else "NOT identical")


if __name__ == "__main__":
    main()
