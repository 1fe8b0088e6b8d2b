"""Prints, as JSON, the files in some folders that match the pattern on standard input, in any letter case."""

import json
import os
import re
import sys

pattern, tops, found = re.compile(sys.stdin.buffer.read(), re.IGNORECASE), sys.argv[1:], []
assert all(map(os.path.exists, tops)), tops
below = (os.path.join(folder, name) for top in tops for folder, _, names in os.walk(top) for name in names)
for path in [*tops, *below]:
    try:
        if os.path.isfile(path):
            # Unbuffered, so that nothing is read beyond the end, where Windows may have a lock.
            with open(path, "rb", buffering=0) as file:
                found += [path] if pattern.search(file.read(os.fstat(file.fileno()).st_size)) else []
    except FileNotFoundError:
        continue  # A running worker has deleted it.
    except PermissionError:
        # SQLite locks bytes of its shared memory, which holds page numbers only.
        if not path.endswith("-shm"):
            raise
print(json.dumps(found))
