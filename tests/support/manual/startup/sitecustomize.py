"""Python loads this before each example's command, so that the time and new ids are the same on every run."""

import os
import sys
import time
from collections import Counter
from datetime import date
from hashlib import shake_128

from lorebook.base import ids
from lorebook.doors.cli import screen

_NOW = int(os.environ["EXAMPLE_TIME"])
_draws, _hash = Counter(), ids._hash


def _repeatable_bytes(size):
    # Pages quote ids in later commands. Counting by caller keeps them valid when other code comes to draw more ids.
    caller = sys._getframe(2).f_code.co_name
    _draws[caller] += 1
    return shake_128(f"{os.environ['EXAMPLE_SEED']} {caller} {_draws[caller]}".encode()).digest(size)


def _hash_as_sam(parts, size):
    """An edit's id is derived from its full path, which begins with the scratch folder."""
    return _hash([part.replace(os.environ["HOME"], "/home/sam") for part in parts], size)


class _Date(date):
    """From Python 3.14 on, `today` asks `time.time` only in a subclass."""


screen.date = _Date
ids.urandom, ids._hash = _repeatable_bytes, _hash_as_sam
time.time = lambda: float(_NOW)
time.time_ns = lambda: _NOW * 10**9
