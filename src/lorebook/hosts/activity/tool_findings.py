"""What memory is asked about after a tool has run: a command's error lines, and the files that were read."""

import os

from lorebook.base import paths
from lorebook.hosts.activity import output, shell
from lorebook.hosts.hook_event import ToolResult

_READERS = ("cat", "bat", "nl", "head", "tail", "sed", "less", "more")


def error_lines(result: ToolResult) -> list[str]:
    """The lines that capture would keep of this command, so that they can meet those that it kept before."""
    if not (result.command and result.output) or shell.only_looks(result.command):
        return []
    return output.error_lines(result.command, output.readable(result.output), has_failed=result.has_failed)


def files_read(result: ToolResult) -> list[str]:
    """Absolute paths."""
    if result.file:
        return [paths.join(result.folder, result.file)]
    return _printed_by(result.command, result.folder) if result.shell_reads_files else []


def _printed_by(command: str, folder: str) -> list[str]:
    """Each reader has its own options, so any argument that names an existing file is taken to be read."""
    files: list[str] = []
    for part in shell.parts(command):
        named = (paths.join(folder, os.path.expanduser(word)) for word in part.words[1:])
        if part.program == "cd":
            folder = next(named, folder)
        elif part.program in _READERS and shell.is_looking(part):
            files += filter(os.path.isfile, named)
    return list(dict.fromkeys(files))
