"""Run each case beside its peers, and print a Markdown table. Exits 1 if a target is missed."""

import argparse
import json
import subprocess
import sys

from benches.cases import CASES
from benches.timing import duration, environment, print_row

HEADER = """| Case | Tool | Warm | First call | Peak memory | Quality | Ratio | Target |
|---|---|--:|--:|--:|--:|--:|---|"""


def measure(name, tool):
    """The worker's figures, or the last line of its error."""
    command = [sys.executable, "-m", "benches.worker", name, tool]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    if done.returncode:
        return (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
    return json.loads(done.stdout.splitlines()[-1])


def verdict(case, tool, ours, theirs):
    if tool not in case.targets:
        return ""
    fast = theirs["warm"] >= case.targets[tool] * ours["warm"]
    good = not case.must_match or ours["quality"] >= theirs["quality"] * (1 - 1e-9)
    outcome = "met" if fast and good else "MISSED" + ("" if good else " (quality)")
    return f"{case.targets[tool]:g}× {outcome}"


def report(case, only_ours):
    """Print the case's rows. Returns whether every target was measured and met."""
    ours, fine = measure(case.name, "jaxdoe"), True
    for tool in ["jaxdoe"] if only_ours or isinstance(ours, str) else case.tools:
        figures = ours if tool == "jaxdoe" else measure(case.name, tool)
        if isinstance(figures, str):
            cells = [""] * 5 + [f"NOT RUN: {figures}"]
        else:
            cells = [
                duration(figures["warm"]),
                duration(figures["first"]),
                f"{figures['peak'] / 1e6:,.0f} MB",
                f"{figures['quality']:.5g}",
                "" if tool == "jaxdoe" else f"{figures['warm'] / ours['warm']:.3g}×",
                verdict(case, tool, ours, figures),
            ]
        fine &= "MISSED" not in cells[-1] and "NOT RUN" not in cells[-1]
        print_row(case.name * (tool == "jaxdoe"), tool, *cells)
    return fine


def main():
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold all of these")
    parser.add_argument("--no-peers", action="store_true", help="time jaxdoe alone")
    options = parser.parse_args()
    cases = [case for name, case in CASES.items() if all(word in name for word in options.words)]
    if not cases:
        parser.error("no case matches; they are:\n  " + "\n  ".join(CASES))
    print(HEADER)
    outcomes = [report(case, options.no_peers) for case in cases]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
