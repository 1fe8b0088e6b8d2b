"""Prints, as JSON, the files in a folder that hold the text on standard input, in any letter case."""

import json
import os
import sys

wanted, top, found = sys.stdin.buffer.read().lower(), sys.argv[1], []
os.stat(top)
for path in [top, *(os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)]:
    try:
        if os.path.isfile(path):
            # Unbuffered, so that nothing is read beyond the end, where Windows may have a lock.
            with open(path, "rb", buffering=0) as file:
                found += [path] if wanted in file.read(os.fstat(file.fileno()).st_size).lower() else []
    except FileNotFoundError:
        continue  # A running worker has deleted it.
    except PermissionError:
        # SQLite locks bytes of its shared memory, which holds page numbers only.
        if not path.endswith("-shm"):
            raise
print(json.dumps(found))
