"""Reading any lines at any commit. Everything comes from Git's objects, so no path can lead out of the tree."""

from lorebook.base import limits, paths
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.home import Home
from lorebook.base.values.citations import Range
from lorebook.base.values.references import Reference
from lorebook.base.values.views import View
from lorebook.search.sources import checkouts, files, registry
from lorebook.search.sources.git import Repository
from lorebook.search.sources.registry import Source
from lorebook.store.database import Database

_DEFAULT_LINES = 200


def read(home: Home, database: Database, view: View, reference: Reference) -> Range:
    name, _, path = reference.path.partition(":")
    if path and not reference.source and name in (known.name for known in registry.sources(database, view)):
        reference = reference._replace(source=name, path=path)
    source, commit, data = locate(home, database, view, reference)
    text = files.text_of(data)
    start, end = checked_range(reference, len(text.lines))
    return Range(
        id=str(Reference(source.name, commit, reference.path, start, end)),
        source=source.name,
        commit=commit,
        path=reference.path,
        line_start=start,
        line_end=end,
        excerpt="\n".join(text.lines[start - 1 : end]),
        redacted=sorted(number for number in text.redacted if start <= number <= end),
        lines_in_file=len(text.lines),
    )


def locate(home: Home, database: Database, view: View, reference: Reference) -> tuple[Source, str, bytes]:
    """Return a file's source, commit and content. The defaults are the first source that has it, and its head."""
    failure = NotFound(f"There is no file {reference.path} here, and no repository has been added. Check the path.")
    name = reference.source
    sources = [registry.find_source(database, view, name)] if name else registry.sources(database, view)
    for source in sorted(sources, key=lambda source: not checkouts.is_same(source.identity, view.checkout)):
        repository = checkouts.repository_of(home, source, view.checkout)
        try:
            commit = _commit_of(repository, source, reference)
            return source, commit, content(repository, commit, reference.path)
        except NotFound as error:
            failure = error
    raise failure


def _commit_of(repository: Repository, source: Source, reference: Reference) -> str:
    if not reference.commit:
        return checkouts.head_of(repository, source)
    if commit := repository.commit(reference.commit):
        return commit
    raise NotFound(
        f"{source.name} has no commit {reference.commit}: its history was rewritten, or this clone is shallow. "
        "Search again for the present lines."
    )


def content(repository: Repository, commit: str, path: str) -> bytes:
    check_path(path)
    if not (found := repository.files(commit, path)):
        raise NotFound(f"There is no file {path} in commit {commit[:12]}. Write the path from the repository's top.")
    (file,) = found
    size = 0 if file.mode in files.NOT_FILES else repository.sizes([file.blob])[0]
    is_available = size is not None and size <= limits.READ_FILE_BYTES
    reason = files.NOT_FILES.get(file.mode) if is_available else "too large, or not fetched"
    data = b"" if reason else next(repository.blobs([file.blob])) or b""
    if reason := reason or files.unreadable(data):
        raise InvalidInput(f"{path} cannot be cited ({reason}). Choose a text file.")
    return data


def check_path(path: str) -> None:
    if paths.is_absolute(path) or {"", ".", "..", ".git"} & set(path.lower().split("/")) or not path.isprintable():
        raise InvalidInput(f"{path!r} is not a path inside the repository. Write one such as src/app.py:10-20.")
    if files.skipped_by_name(path) == files.SECRET:
        raise Refused(f"{path} is the kind of file that holds secrets, and is never read. Open it yourself.")


def checked_range(reference: Reference, count: int) -> tuple[int, int]:
    start, end = (1, _DEFAULT_LINES) if reference.start is None else (reference.start, reference.end or 0)
    if not 1 <= start <= min(end, count):
        raise InvalidInput(
            f"{reference.path} has {count:,} lines there, and none from {start} to {end}. Check the range."
        )
    return start, min(end, count)
