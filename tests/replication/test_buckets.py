"""Syncing through a bucket that cannot create a file only if it is absent, such as Backblaze B2."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import zstandard

from lorebook import Lorebook, Unavailable
from lorebook.base.home import Home
from lorebook.replication.sync import remotes, storage
from lorebook.replication.sync.storage import Storage

from support.helpers import found
from support.machines import machine, sync
from support.mock_bucket import Bucket

URL = "s3://memory/mine"


@pytest.fixture
def bucket(home, monkeypatch):
    monkeypatch.setattr(storage, "_LONGEST_PAUSE", 0.05)
    with Bucket() as bucket:
        yield bucket


@pytest.mark.parametrize(("url", "extra"), [(URL, {}), ("s3://memory", {"conditional_put": "disabled"})])
def test_memory_and_erasures_travel_through_b2(cli, book, bucket, tmp_path, url, extra):
    options = bucket.options | extra
    cli("remote", "add", "b2", url, "--no-encryption", *(f"-o{name}={value}" for name, value in options.items()))
    assert [name.removeprefix("mine/") for name in bucket.files] == ["lorebook.json"]
    entry = book.remember("The vault opens with zanzibarquux")
    cli("sync")
    sync(other := machine(tmp_path, "other", url, options=options))
    assert found(other, "vault") == [entry.text]

    other.erase(entry.id)
    sync(other, book)
    assert found(book, "vault") == []
    batches = [zstandard.decompress(data) for name, data in bucket.files.items() if "batches/" in name]
    assert {b"zanzibarquux" in batch for batch in batches} == {False}


@pytest.mark.parametrize("ignore_conditions", [False, True])
def test_a_file_is_created_once_when_two_machines_try_at_the_same_moment(bucket, ignore_conditions):
    def hold_first_writes(name):
        """Both machines have found the file absent before either writes anything."""
        written.append(name)
        if len(written) <= 2:
            both.wait()

    def create(data):
        (files := Storage(URL, bucket.options)).create("marker", data)
        return files.read("marker")

    both, written = threading.Barrier(2, timeout=60), []
    bucket.before_put, bucket.ignore_conditions = hold_first_writes, ignore_conditions
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(create, [b"one", b"two"])
    assert (written.count("mine/marker"), second, bucket.files) == (1, first, {"mine/marker": first})


def test_a_machine_that_stalls_before_it_writes_the_marker_cannot_replace_anothers(bucket):
    def let_another_try(name):
        if name == "mine/marker":
            bucket.before_put = lambda name: None
            with suppress(Unavailable):
                Storage(URL, bucket.options).create("marker", b"quick")
            meanwhile.append(bucket.files.get(name))

    bucket.before_put, meanwhile = let_another_try, []
    Storage(URL, bucket.options).create("marker", b"slow")
    assert (meanwhile, bucket.files) == ([None], {"mine/marker": b"slow"})


def test_a_claim_that_a_killed_machine_left_is_named_and_matters_only_until_the_remote_exists(bucket, tmp_path):
    bucket.files[claim := "mine/lorebook.json.claim-abandoned"] = b""
    with pytest.raises(Unavailable, match=f"delete s3://memory/{claim}"):
        machine(tmp_path, "first", URL, options=bucket.options)
    assert (list(bucket.files), Lorebook.open(tmp_path / "first").remotes()) == ([claim], [])
    del bucket.files[claim]
    sync(machine(tmp_path, "second", URL, options=bucket.options))
    bucket.files[claim] = b""
    sync(machine(tmp_path, "third", URL, options=bucket.options))


@pytest.mark.slow
def test_a_key_that_is_replaced_all_the_same_is_noticed_on_both_machines_and_nothing_is_lost(bucket, tmp_path):
    remote = {"passphrase": "correct horse", "options": bucket.options}
    first = machine(tmp_path, "first", URL, **remote)
    del bucket.files["mine/lorebook.json"]
    second = machine(tmp_path, "second", URL, **remote)
    (marker,) = bucket.files.values()
    bucket.files["mine/lorebook.json"] = remotes.load(Home(first.home), "origin")[1].marker.encode()
    first.remember("The heron stands still")
    sync(first)

    bucket.files["mine/lorebook.json"] = marker
    assert "set up anew" in first.sync()[0].failures[0]
    assert "delete it" in second.sync()[0].failures[0]
    bucket.files = {"mine/lorebook.json": marker}
    first.remove_remote("origin")
    first.add_remote("origin", URL, **remote)
    sync(first, second)
    assert found(second, "heron") == ["The heron stands still"]
