"""Run the benchmark sections, and print each one's measurements as a Markdown table."""

import argparse
import os
import pkgutil
import tempfile
from importlib import import_module

from benchmarks import sections
from benchmarks.datasets import generate_missing_files
from benchmarks.measure import ROW_FILTER_VARIABLE, Measurement, is_row_selected, run_isolated
from benchmarks.peers.environment import reported_blas_kernels

_COLUMNS = ("Data", "Measurement", "Interface", "graphrec", "Peer", "Peer's", "Ratio", "Target")


def _format_value(value: float | None, unit: str, peak_mb: float | None) -> str:
    if value is None:
        return ""
    number = f"{value:,.0f}" if value >= 100 else f"{value:.{3 if unit else 4}g}"
    return f"{number} {unit}".strip() + (f", {peak_mb:,.0f} MB" if peak_mb else "")


def _format_cells(dataset_name: str, measurement: Measurement) -> tuple[str, ...]:
    return (
        dataset_name,
        measurement.name,
        measurement.interface,
        _format_value(measurement.value, measurement.unit, measurement.peak_mb),
        measurement.peer,
        _format_value(measurement.peer_value, measurement.unit, measurement.peer_peak_mb),
        f"{measurement.ratio:.3g}x" if measurement.ratio else "",
        measurement.target,
    )


def _print_row(cells: tuple[str, ...]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="Sections to run.")
    parser.add_argument("--data", nargs="+", type=str.lower, help="Data sets to use, by name.")
    parser.add_argument(
        "--rows",
        default="",
        metavar="REGEX",
        help="Print only the measurements that match. The accuracy section computes only those.",
    )
    arguments = parser.parse_args()
    os.environ[ROW_FILTER_VARIABLE] = arguments.rows
    for name in arguments.only:
        section = import_module(f"benchmarks.sections.{name}")
        print(f"\n## {name.capitalize()}\n")
        _print_row(_COLUMNS)
        _print_row(("---",) * len(_COLUMNS))
        for dataset in section.DATASETS:
            if arguments.data and dataset.name.lower() not in arguments.data:
                continue
            run_isolated(generate_missing_files, dataset)
            for measurement in section.run_benchmarks(dataset):
                if is_row_selected(measurement.name):
                    _print_row(_format_cells(dataset.name, measurement))
        if reported_blas_kernels:
            print(f"\nThe peers' BLAS kernels: {', '.join(sorted(reported_blas_kernels))}.")
            reported_blas_kernels.clear()


if __name__ == "__main__":
    # The benchmarks load and delete data, so they must never connect to the user's database.
    for variable in [name for name in os.environ if name.startswith("NEO4J_")]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory(prefix="graphrec-benchmarks-") as home:
        os.environ["GRAPHREC_HOME"] = home
        main()
