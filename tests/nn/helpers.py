import numba


def add_python_wrapper(inner_kernel):
    """Return a function through which Python can call `inner_kernel`."""
    return numba.njit(lambda *arguments: inner_kernel(*arguments))
