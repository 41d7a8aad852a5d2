"""Time EER and operating points beside pyeer, and the bootstrap, on generated scores.

    python -m venv pyeer-env && pyeer-env/bin/pip install pyeer "setuptools<80"
    python benchmarks/evaluation.py --pyeer-python pyeer-env/bin/python

Both sides start from the same unsorted arrays in memory. pyeer is timed twice: its public
`get_eer_stats`, which computes more than is asked, and only its functions for the same figures.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FMRS = (0.01, 0.001, 0.0001, 0.0)


def best_time(job, runs):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_sidelobe(genuine, impostor, runs):
    from sidelobe.evaluation.curve import Curve

    def figures():
        curve = Curve(genuine, impostor)
        return [curve.eer(), *(float(curve.fnmr(curve.threshold_at_fmr(fmr))) for fmr in FMRS)]

    return {"sidelobe": best_time(figures, runs)}


def time_pyeer(genuine, impostor, runs):
    from pyeer import eer_stats
    from pyeer.eer_info import get_eer_stats

    def everything():
        stats = get_eer_stats(genuine, impostor)
        return [stats.eer, stats.fmr100, stats.fmr1000, stats.fmr0]

    def same_figures():
        _, fmr, fnmr = eer_stats.calculate_roc(genuine, impostor)
        return [
            eer_stats.get_eer_values(fmr, fnmr)[-1],
            *(eer_stats.get_fmr_op(fmr, fnmr, f)[1] for f in FMRS),
        ]

    return {
        "pyeer, same figures": best_time(same_figures, runs),
        "pyeer, get_eer_stats": best_time(everything, runs),
    }


def time_bootstrap(count, people, runs):
    from sidelobe.evaluation.scores import Scores
    from sidelobe.evaluation.summary import evaluate

    names = [str(person) for person in range(people)]
    owners = np.arange(max(count // people, people)) % people
    matrix = np.random.default_rng(0).normal(size=(len(owners), people)) + 4 * (
        owners[:, None] == np.arange(people)
    )
    probes, subjects = [str(probe) for probe in range(len(owners))], [names[owner] for owner in owners]
    seconds, _ = best_time(lambda: evaluate(Scores.from_matrix(probes, subjects, names, matrix)), runs)
    print(f"all rates, 1,000 bootstrap repeats, {matrix.size:,} scores of {people:,} people: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scores", type=int, default=10_000_000)
    parser.add_argument("--bootstrap-scores", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pyeer-python", help="a Python that has pyeer; without it only Sidelobe is timed")
    parser.add_argument("--as-pyeer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_pyeer:
        saved = np.load(options.as_pyeer)
        json.dump(time_pyeer(saved["genuine"], saved["impostor"], options.runs), sys.stdout)
        return

    random, mated = np.random.default_rng(0), options.scores // 100
    genuine, impostor = random.normal(4, 1, mated), random.normal(0, 1, options.scores - mated)
    results = time_sidelobe(genuine, impostor, options.runs)
    if options.pyeer_python:
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(file := Path(scratch, "scores.npz"), genuine=genuine, impostor=impostor)
            command = [options.pyeer_python, __file__, "--as-pyeer", str(file), "--runs", str(options.runs)]
            results |= json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{options.scores:,} scores, best of {options.runs}")
    for name, (seconds, (eer, fnmr, *_)) in results.items():
        ratio = seconds / results["sidelobe"][0]
        print(f"{name:22} {seconds:8.3f} s  {ratio:6.1f}x  EER {eer:.4%}  FNMR at FMR 1% {fnmr:.4%}")
    most = int(options.bootstrap_scores**0.5)
    for people in max(most // 10, 2), most:
        time_bootstrap(options.bootstrap_scores, people, options.runs)


if __name__ == "__main__":
    main()
