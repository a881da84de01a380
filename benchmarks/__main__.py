import argparse
from importlib import import_module

from benchmarks.harness import server

BENCHMARKS = ["drain", "ledger", "publishing", "consumers", "deliveries", "comments"]
BENCHMARKS += ["growth", "width", "admin", "neighbours", "hanging", "notifying"]

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {BENCHMARKS}. Default: all.")
names = parser.parse_args().names or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"There is no benchmark called {min(unknown)}.")

with server() as postgres:
    for name in names:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n{benchmark.__doc__}", flush=True)
        benchmark.run(postgres)
