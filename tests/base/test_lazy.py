import subprocess
import sys

SCRIPT = """
import builtins, sys
from lorebook.base.lazy import lazy_imports

before = builtins.__import__
with lazy_imports():
    from lorebook.base import ids
assert builtins.__import__ is before
assert "lorebook.base.ids" not in sys.modules
print(ids.slug("A Name"), "lorebook.base.ids" in sys.modules)
"""


def test_a_module_is_loaded_when_it_is_first_used(home):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "a-name True\n"


def test_the_python_api_loads_no_heavy_library_until_it_is_needed(home):
    script = "import sys; from lorebook import Lorebook; Lorebook.open().remember('Tea'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "lorebook.store.store" in loaded
    assert not loaded & {"numpy", "tantivy", "pydantic", "httpx2", "tomlkit", "tqdm"}
