import socket
import threading

import pytest
from drivers import DRIVERS
from machine import HOSTS_BIN, Machine
from mock_model import MockModel


@pytest.fixture(scope="session", autouse=True)
def _hosts_without_a_network():
    missing = [name for name in DRIVERS if not (HOSTS_BIN / name).exists()]
    assert not missing, f"{missing} are not installed. Run `make test-hosts`."
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "The hosts could reach the network. Run `make test-hosts`."


@pytest.fixture
def model():
    with MockModel() as model:
        threading.Thread(target=model.serve_forever, args=[0.02], daemon=True).start()
        yield model
        model.shutdown()


@pytest.fixture
def machine(request, tmp_path_factory, model):
    machine = Machine(tmp_path_factory.mktemp(request.node.name.partition("[")[2].strip("]") or "machine"), model)
    yield machine
    # Too long for a failure's report, but the first thing to read after one.
    (machine.project.parent / "requests.jsonl").write_text("\n".join(model.requests))
    machine.lorebook("worker", "stop")


@pytest.fixture(params=DRIVERS)
def host(request, machine):
    """Each host, set up for the mock model but not yet for Lorebook."""
    return DRIVERS[request.param](machine)
