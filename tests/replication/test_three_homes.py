"""Nothing outlives its source, and nothing else is lost. `make soak` plays many more seeds."""

import os

import pytest

from support.three_homes import play


@pytest.mark.parametrize("seed", range(int(os.environ.get("SOAK_CASES", 8))))
def test_once_three_homes_settle_they_hold_what_they_should_and_nothing_else(home, tmp_path, seed):
    play(tmp_path, seed)
