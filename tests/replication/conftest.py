import pytest

from support.machines import machine


@pytest.fixture
def pair(home, tmp_path):
    """With no encryption, since unlocking a key takes a second by design."""
    with machine(tmp_path, "a") as a, machine(tmp_path, "b") as b:
        yield a, b
