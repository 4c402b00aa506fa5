"""Runs the chosen rows and prints their table. Start it through tests/bench/run."""

import argparse
import dataclasses
import importlib
import json
import os
import platform
import re
import subprocess
import sys
import time
import traceback
from pathlib import Path

from bench.measure import ROWS, Bench

SCALES = {"s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
          "B": [(1e9, "GB"), (1e6, "MB"), (1e3, "KB"), (1, "B")]}


def parse_arguments():
    for path in sorted(Path(__file__).with_name("rows").glob("*.py")):
        importlib.import_module(f"bench.rows.{path.stem}")
    names = sorted(ROWS, key=lambda name: ROWS[name].order)
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Installs missing packages and the peers, builds, and measures each row\n"
                    "beside its baseline. Run by root, the rows run as the user nobody.\n"
                    "A missed target is reported, and only a row that cannot run is a failure.",
        epilog="rows:\n" + "\n".join(f"  {name:12}{ROWS[name].__doc__}" for name in names))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default, all")
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    parser.add_argument("--quick", action="store_true", help="a quarter of the rounds")
    parser.add_argument("--check", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.rows) - set(names):
        parser.error(f"there is no row named {name}; choose from {', '.join(names)}")
    arguments.rows = [name for name in names if name in arguments.rows] or names
    return arguments


def describe_machine():
    def field(path, name):
        found = re.search(rf"^{name}\s*:\s*(.+)", Path(path).read_text(), re.M)
        return found[1] if found else platform.machine()
    file_system = subprocess.run(["df", "--output=fstype", "/var/tmp"], text=True,
                                 capture_output=True).stdout.split()[-1]
    return {"processor": field("/proc/cpuinfo", "model name"),
            "cores": len(os.sched_getaffinity(0)),
            "memory_gib": round(int(field("/proc/meminfo", "MemTotal").split()[0]) / 2**20),
            "kernel": platform.release().split("-")[0], "file_system": file_system,
            "load": round(os.getloadavg()[0], 1)}


def figure(value, unit):
    scales = SCALES.get(unit, [(1, unit)])
    size, name = next((scale for scale in scales if value >= scale[0]), scales[-1])
    scaled = value / size
    return f"{scaled:,.0f} {name}" if scaled >= 100 else f"{scaled:.3g} {name}"


def table_line(result):
    target = ""
    if result.met is not None:
        sign, bound = ("≥", result.at_least) if result.at_most is None else ("≤", result.at_most)
        target = f"{sign} {f'{bound:g}×' if result.baseline else figure(bound, result.unit)}"
        target += "" if result.met else ", **missed**"
    beside = ["", "", ""]
    if result.baseline:
        beside = [result.baseline, figure(result.baseline_value, result.unit),
                  f"{result.ratio:.2f}×"]
    return f"| {' | '.join([result.work, figure(result.value, result.unit), *beside, target])} |"


def print_markdown(machine, results):
    print("{processor}, {cores} cores, {memory_gib} GiB, Linux {kernel}, {file_system}. "
          "Load average at the start: {load}.\n".format(**machine))
    print("| Row | Work | Chock | Baseline | Its figure | Ratio | Target |\n" + "|---" * 7 + "|")
    for name, result in results:
        print(f"| `{name}` {table_line(result)}")


def print_json(machine, results):
    print(json.dumps({"machine": machine, "results": [
        {"row": name, **dataclasses.asdict(result), "ratio": result.ratio, "met": result.met}
        for name, result in results]}, indent=2))


def main():
    arguments = parse_arguments()
    if arguments.check:
        return 0
    machine, results, status = describe_machine(), [], 0
    for name in arguments.rows:
        began = time.monotonic()
        try:
            with Bench(arguments.quick) as bench:
                for result in ROWS[name](bench):
                    results.append((name, result))
                    print(table_line(result), file=sys.stderr)
        except Exception:
            traceback.print_exc()
            print(f"FAILED: {name}", file=sys.stderr)
            status = 1
        print(f"== {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    (print_json if arguments.json else print_markdown)(machine, results)
    return status


if __name__ == "__main__":
    sys.exit(main())
