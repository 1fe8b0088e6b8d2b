"""Closing a home's files for a process that has to delete them, as Windows requires. These run on every system."""

import pytest

from lorebook.app.kept_core import KeptCore
from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.locks import Lock

from support.helpers import eventually


@pytest.fixture
def kept(home, monkeypatch):
    monkeypatch.setattr(system, "PROTECTS_OPEN_FILES", True)
    (kept := KeptCore(Home(home))).current()
    yield kept
    kept.close()


def test_an_idle_core_closes_for_a_removal_and_opens_at_its_next_use(kept, home):
    kept.make_way()
    assert kept.opened
    with Lock(Home(home), "removal", shared=True):
        eventually(lambda: not kept.opened)
    assert kept.current().domains("default") == []


def test_a_core_that_is_in_use_closes_only_when_the_outermost_use_ends(kept, home):
    with Lock(Home(home), "removal", shared=True):
        with kept:
            with kept:
                kept.make_way()
            assert kept.opened.domains("default") == []
        assert not kept.opened
