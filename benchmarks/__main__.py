"""Run every benchmark, or those named: `python -m benchmarks sampler`."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks._measure import machine

names = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if not m.name.startswith("_")]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(names)}")
print(machine())
for name in sys.argv[1:] or names:
    for table in import_module(f"benchmarks.{name}").tables():
        print(f"\n{table}", flush=True)
