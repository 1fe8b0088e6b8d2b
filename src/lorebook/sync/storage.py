"""The files of a folder or a bucket."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from lorebook.extras import needs
from lorebook.model.errors import Unavailable
from lorebook.model.quoting import clip
from lorebook.redaction import clean

with needs("sync", "Syncing through a folder or a bucket"):
    from obstore.exceptions import AlreadyExistsError, BaseError
    from obstore.store import LocalStore, from_url

SCHEMES = ("s3", "gs", "az")
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}


class Storage:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        self.url = url
        settings: Any = {"config": dict(options), "retry_config": _RETRIES}
        if options.get("endpoint", "").startswith("http://"):
            settings["client_options"] = {"allow_http": True}
        with self._reaching():
            self._store: Any = LocalStore(url) if url.startswith("/") else from_url(url, **settings)

    def names(self, folder: str) -> list[str]:
        with self._reaching():
            return sorted(one["path"].removeprefix(f"{folder}/") for one in self._store.list(folder).collect())

    def read(self, path: str) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(self._store.get(path).bytes())
        return None

    def write(self, path: str, data: bytes) -> None:
        """A reader sees all of it, or none."""
        with self._reaching():
            self._store.put(path, data, use_multipart=False)

    def create(self, path: str, data: bytes) -> None:
        """Write a file unless another machine has just done so."""
        with self._reaching(), suppress(AlreadyExistsError):
            self._store.put(path, data, mode="create")

    def delete(self, path: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._store.delete(path)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = clip(clean(str(error).partition("\n\nDebug source")[0]), 300)
            raise Unavailable(
                f"{self.url} cannot be used: {cause}. Check that it is there, and that you may write to it."
            ) from None
