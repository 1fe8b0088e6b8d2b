"""Which tests run on which system. Each one that is left out on Windows says why."""

import pytest

from support.environment import IS_WINDOWS


def pytest_runtest_setup(item):
    if IS_WINDOWS and (mark := item.get_closest_marker("not_on_windows")):
        pytest.skip(mark.args[0])


def terminals():
    return pytest.importorskip("pty", reason="Windows has no pseudo-terminals that Python can open")


def resource_limits():
    return pytest.importorskip("resource", reason="Windows has no `setrlimit`")
