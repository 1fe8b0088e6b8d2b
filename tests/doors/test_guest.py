"""What a server's guest can reach of the Python API."""

from contextlib import closing

import pytest

from lorebook import Lorebook
from lorebook.base.home import Home
from lorebook.doors.server.guest import ViewChoice
from lorebook.doors.server.service import Service

from support.systems import RUNS_THE_SERVER

pytestmark = RUNS_THE_SERVER


@pytest.fixture
def guest(home):
    with closing(Service(Home(home), None, 1)) as service:
        token, _ = service.tokens.create("agent", "ada", "owner", (), ())
        with service.guest(token, ViewChoice()) as guest:
            yield guest


def test_a_new_method_of_lorebook_is_out_of_a_guests_reach(monkeypatch, request):
    monkeypatch.setattr(Lorebook, "read_any_file", lambda self: "secret", raising=False)
    guest = request.getfixturevalue("guest")
    assert guest.remember("Releases ship on Tuesdays").id == guest.search("releases").hits[0].id
    assert not hasattr(guest, "read_any_file")


def test_a_guest_has_nothing_that_touches_the_machine(guest):
    for name in (
        "home",
        "config",
        "personas",
        "backup",
        "restore",
        "import_paths",
        "add_source",
        "add_remote",
        "_core",
    ):
        assert hasattr(Lorebook, name)
        assert not hasattr(guest, name)
