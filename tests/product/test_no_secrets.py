"""No tracked file holds anything that our own redactor takes for a secret. Build a fake one from parts."""

import random
import string

import pytest

from lorebook.base.files import read_text
from lorebook.base.redaction import without_secrets

from support.environment import ROOT
from support.helpers import commit, git, repository

# For a file, the exact words in it that only look like a secret. Each is taken out once.
ALLOWED = {
    "benchmarks/sync.py": '"a passphrase"',
    "docs/guides/privacy.md": "hunter22",
    "src/lorebook/search/sources/files.py": '"generated", "secret"',
    "tests/packaging/test_installed.py": '"a long passphrase"',
    "tests/product/test_examples.py": '"correct horse battery"',
    "tests/released/record.py": '"a released remote"',
    "tests/replication/test_buckets.py": '"correct horse"',
    "tests/replication/test_sync.py": '"correct horse battery staple"',
    "tests/store/test_projects.py": "sam:a/{}",
    "tests/support/manual/examples.py": '"a long passphrase"',
    "tests/windows/linux_home.py": '"a long passphrase"',
    "tests/windows/test_main_job.py": '"a long passphrase"',
}


def scan(folder, allowed):
    """Where secrets are, and not what they are, since a report may be public."""
    places = []
    for name in git(folder, "ls-files", "-z").split("\0"):
        if (folder / name).is_file():
            text = read_text(folder / name, lenient=True).replace(allowed.get(name, ""), "", 1)
            lines = zip(text.split("\n"), without_secrets(text, keep_lines=True).split("\n"), strict=True)
            places += (f"{name}:{number}" for number, (line, shown) in enumerate(lines, 1) if line != shown)
    return places


def test_the_scan_finds_planted_secrets(home, tmp_path):
    noise = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    planted = {
        ".env": f"PORT=80\nDB_PASSWORD={noise[:12]}\n",
        "allowed.md": f"ghp_{noise}\nghp_{noise}\n",
        "docs/a café.md": f"Use sk-ant-api03-{noise}.\n",
        "id_ed25519": "-----BEGIN OPENSSH " + f"PRIVATE KEY-----\n{noise}\n",
        "store.db": b"\0\xff\x81" + f" ghp_{noise}".encode(),
        "wide.txt": f"postgres://app:{noise}@db/app\n".encode("utf-16"),
    }
    commit(folder := repository(tmp_path / "planted"), planted | {"clean.py": "password = get_password()\n"})
    (folder / "untracked.txt").write_text(f"ghp_{noise}")
    assert scan(folder, {"allowed.md": f"ghp_{noise}"}) == [
        *(".env:2", "allowed.md:2", "docs/a café.md:1", "id_ed25519:1", "id_ed25519:2", "store.db:1", "wide.txt:1")
    ]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="Only a clone has tracked files.")
def test_the_project_holds_no_secret(home):
    assert scan(ROOT, ALLOWED) == []
    assert {place.partition(":")[0] for place in scan(ROOT, {})} == ALLOWED.keys(), "An allowance is no longer needed."
