"""Measure one tool on one case, in a process of its own, and print the figures as JSON."""

import json
import resource
import sys
import time
from statistics import mean, median

from benches.case import Reported
from benches.cases import CASES
from benches.timing import peak_memory

_MOST_CALLS, _ENOUGH_SECONDS = 16, 6


def measure(case, tool):
    table, run = case.data(), case.tools[tool]()
    times, results = [], []
    while len(times) < _MOST_CALLS and sum(times) < _ENOUGH_SECONDS + (tool == "jaxdoe") * 4:
        start = time.perf_counter()
        result = run(table)
        seconds = time.perf_counter() - start
        if isinstance(result, Reported):
            result, seconds = result
        times.append(seconds)
        results.append(result)
    who = (
        resource.RUSAGE_CHILDREN if tool in ("algdesign", "rex_estimate") else resource.RUSAGE_SELF
    )
    return {
        "warm": median(times[1:] or times),
        "first": times[0],
        "peak": peak_memory(who),
        "quality": mean(float(case.quality(table, result)) for result in results),
    }


if __name__ == "__main__":
    print(json.dumps(measure(CASES[sys.argv[1]], sys.argv[2])))
