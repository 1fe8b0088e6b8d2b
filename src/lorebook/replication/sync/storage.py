"""The files of a folder or a bucket."""

import errno
import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from lorebook.base import paths, system
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.extras import needs
from lorebook.base.ids import new_id
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip

with needs("sync", "Syncing through a folder or a bucket"):
    from obstore.exceptions import BaseError
    from obstore.store import LocalStore, from_url

SCHEMES = ("s3", "gs", "az")
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}
_ATTEMPTS = 8
_LONGEST_PAUSE = 1.0


class Storage:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        self.url, self._is_folder = url, paths.is_absolute(url)
        settings: Any = {"config": dict(options), "retry_config": _RETRIES}
        for name, value in options.items():
            if re.fullmatch(r"(?i)(aws_|azure_(storage_)?)?endpoint(_url)?", name):
                if not re.fullmatch(r"https?://\S+", value):
                    raise InvalidInput(f"The option {name} is not an address. Give one that starts with https://.")
                if value.startswith("http://"):
                    settings["client_options"] = {"allow_http": True}
        with self._translating_errors():
            self._store: Any = LocalStore(url) if self._is_folder else from_url(url, **settings)

    def names(self, folder: str = "") -> list[str]:
        with self._translating_errors():
            if self._is_folder:
                # One odd name would fail obstore's whole listing, and macOS keeps a folder's icon as "Icon\r".
                with suppress(FileNotFoundError):
                    return sorted(os.listdir(f"{self.url}/{folder}"))
                return []
            files = self._store.list_with_delimiter(folder or None)["objects"]
            return sorted(file["path"].removeprefix(f"{folder}/") for file in files)

    def read(self, path: str) -> bytes | None:
        with self._translating_errors(), suppress(FileNotFoundError):
            return bytes(self._store.get(path).bytes())
        return None

    def write(self, path: str, data: bytes) -> None:
        """Write a file atomically."""
        with self._translating_errors():
            self._store.put(path, data, use_multipart=False)
            self._flush(path)

    def create(self, name: str, data: bytes) -> None:
        """Write a file at the top unless another machine has done so.

        A conditional write would be simpler, but Backblaze B2 refuses one, some servers ignore its condition, and
        many drives lack the hard link that it takes in a folder.
        """
        for _ in range(_ATTEMPTS):
            with self._claim(name) as rivals:
                if self.read(name) is not None:
                    return
                if not rivals:
                    self.write(name, data)
                    return
            time.sleep(random.uniform(0, _LONGEST_PAUSE))
        raise Unavailable(
            f"Another machine is setting up {self.url}. Try again when it has finished. "
            f"If it was interrupted, delete {self.url}/{rivals[0]} first."
        )

    def delete(self, path: str) -> None:
        with self._translating_errors(), suppress(FileNotFoundError):
            self._store.delete(path)

    @contextmanager
    def _claim(self, name: str) -> Iterator[list[str]]:
        """Yield other machines' claims to a name. Each writes before it looks, so of two, one at least sees both."""
        prefix = f"{name}.claim-"
        self.write(own := prefix + new_id(), b"")
        try:
            yield [file for file in self.names() if file.startswith(prefix) and file != own]
        finally:
            # A key may lack the right to delete, and no claim matters once the file exists.
            with suppress(Unavailable):
                self.delete(own)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = clip(clean(str(error).partition("\n\nDebug source")[0]), 300)
            advice = "Check that it is there, and that you may write to it."
            raise Unavailable(f"{self.url} cannot be used: {cause}. {advice}") from None
        except BaseException as error:
            # obstore leaves some checks to a panic in Rust, whose class cannot be imported and is no Exception.
            if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
                raise
            raise Unavailable(f"{self.url} cannot be used. Check its address and its options.") from None

    def _flush(self, path: str) -> None:
        """Flush a folder's file to disk, which obstore does not do. A pushed batch must survive an unplugged drive."""
        file = f"{self.url}/{path}"
        for written in (file, os.path.dirname(file)) if self._is_folder else ():
            try:
                system.flush_path(written)
            except OSError as error:
                # Some shared drives cannot be asked to.
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                    raise
