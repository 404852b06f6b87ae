"""The entry point of a peer process: FUNCTION OPTIONS_JSON INPUT_PATH OUTPUT_PATH."""

import json
import os
import sys
from pkgutil import resolve_name

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.measure import read_peak_mb


def main(function: str, options_json: str, input_path: str, output_path: str) -> None:
    with np.load(input_path) as saved:
        arrays = dict(saved)
    outputs = resolve_name(f"benchmarks.peers.{function}")(arrays, **json.loads(options_json))
    kernels = [
        f"{library['internal_api']} {library['version']} ({library.get('architecture', 'default')})"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    np.savez(output_path, blas_kernels=kernels, peak_mb=read_peak_mb(os.getpid()), **outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
