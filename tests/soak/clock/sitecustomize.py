"""Sets the clock of every Python that has this folder on its path, by the number of days in a file."""

import os
import time

_true_time = time.time_ns


def _time_ns():
    with open(os.environ["SOAK_CLOCK"]) as file:
        return _true_time() + int(file.read()) * 86_400 * 10**9


time.time_ns = _time_ns
time.time = lambda: _time_ns() / 1e9
