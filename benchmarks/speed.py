"""Times flow-assets against its rivals and its first release, in turns, and compares their rows."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import dagster_ui, large_input, many_parts, small_input, spark_engine
from benchmarks.processes import CaseError
from benchmarks.programs import ROOT
from benchmarks.report import Ratio, table
from benchmarks.workloads import Inputs

CASES = {
    case.__name__: case
    for module in (large_input, small_input, many_parts, dagster_ui, spark_engine)
    for case in module.CASES
}


def parse_options() -> argparse.Namespace:
    listed = "\n".join(f"  {name:14}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies rows, days and targets; goals are for 1")
    parser.add_argument("--no-prepare", action="store_true", help="do not run `engine prepare` first")
    parser.add_argument("--data", type=Path, default=ROOT / ".bench", help="keeps the generated input")
    parser.add_argument("--real-data", type=Path, default=ROOT.parent / "shared" / "data", help="has NOAA's feed")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", help="keeps the first release")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be above 0")
    return options


def main() -> int:
    """Returns 1 if a case failed. A missed goal is no failure."""
    options = parse_options()
    inputs = Inputs(options.data.resolve(), options.scale, options.real_data.resolve())
    inputs.folder.mkdir(parents=True, exist_ok=True)
    ratios: list[Ratio] = []
    failed: list[str] = []
    for name in options.cases or CASES:
        try:
            for number in range(options.rounds):
                with tempfile.TemporaryDirectory(dir=inputs.folder) as scratch:
                    bench = Bench(inputs, Path(scratch), options.tools.resolve(), number, not options.no_prepare)
                    for ratio in CASES[name](bench):
                        ratios.append(ratio)
                        print(f"{ratio.name}: {ratio.numerator:.1f} / {ratio.denominator:.1f}", flush=True)
        except CaseError as error:
            failed.append(name)
            print(f"{name} failed: {error}", file=sys.stderr, flush=True)
    print(f"\n{table(ratios, failed)}")
    if options.scale != 1:
        print(f"The goals are for the full size, and this was {options.scale} of it.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
