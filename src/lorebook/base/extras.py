"""Packages that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from lorebook.base.errors import Unavailable


@contextmanager
def needs(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside this block into advice on which extra to install."""
    try:
        yield
    except ImportError as error:
        raise Unavailable(
            f"{purpose} needs the package {error.name}, which comes with the extra `{extra}`. "
            f"In Lorebook's clone, run `pipx install --force '.[{extra}]'` or `pip install '.[{extra}]'`."
        ) from None
