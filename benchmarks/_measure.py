"""Timers that the benchmarks share."""

import subprocess
import sys
import time

from llvmlite import binding

from truthgap._threads import available

# Measured by a small parent, since a child's peak memory starts from that of its parent.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
TRUTHGAP = (sys.executable, "-m", "truthgap")


def machine():
    vectors = "AVX-512" if binding.get_host_cpu_features().get("avx512f") else "no AVX-512"
    return f"{binding.get_host_cpu_name()}, {available()} cores, {vectors}"


def seconds(work, repeats=5):
    """The best of several runs, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def process(*command, repeats=3, env=None):
    """The best wall time of a whole process, and its peak memory in MB."""
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    runs = [subprocess.check_output(watched, env=env).split() for _ in range(repeats)]
    return min((float(wall), float(peak)) for wall, peak in runs)


def figure(number):
    return float(f"{number:.3g}")
