"""The system's calls on Linux and macOS."""

import _signal
import _socket
import errno
import fcntl
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable, Mapping, Sequence
    from subprocess import Popen
    from typing import Any, NoReturn, TypeVar

    Result = TypeVar("Result")

assert sys.platform != "win32"

PROTECTS_OPEN_FILES = False
"""Whether a file cannot be replaced or deleted while any process has it open or mapped."""

_LONGEST_SOCKET_PATH = 100
_DARWIN_THREAD, _DARWIN_BACKGROUND = 3, 0x1000
"""`os` has names for these only from Python 3.12 on."""


def machine_id() -> str:
    """Differs between machines, or is empty where the system keeps no such id."""
    try:
        with open("/etc/machine-id", encoding="utf-8") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def user_id() -> str:
    return str(os.getuid())


def use_utf8(arguments: "Sequence[str]") -> None:
    """Make paths and pipes UTF-8, whatever the locale says. This may start Lorebook again with its `arguments`."""
    # Hosts send UTF-8 paths, and SQLite and Tantivy take no others.
    if sys.getfilesystemencoding() != "utf-8":
        words = (word.encode(errors="surrogateescape") for word in ("-X", "utf8", "-P", "-m", "lorebook", *arguments))
        replace_process([os.fsencode(sys.executable), *words], os.environ)


def is_closed_pipe(error: Exception) -> bool:
    """Whether a write failed because its reader has gone."""
    return isinstance(error, BrokenPipeError)


# Files


def open_private(path: "str | os.PathLike[str]", flags: int) -> int:
    """Open a file, creating it so that only its owner can read it. It is never truncated."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def create_private_file(path: "str | os.PathLike[str]") -> None:
    """Create an empty file that only its owner can read. An existing file is left as it is."""
    os.close(open_private(path, os.O_RDONLY))


def create_private_folder(path: "str | os.PathLike[str]") -> None:
    """Create a folder that only its owner can enter, unless it exists. Missing parents get the usual permissions."""
    os.makedirs(path, mode=0o700, exist_ok=True)


def is_private(path: str) -> bool:
    """Whether the machine's other users are kept out."""
    return not os.stat(path).st_mode & 0o077


def command_to_make_private(folder: str) -> str:
    import shlex

    return f"chmod 700 {shlex.quote(folder)}"


def share(path: "str | os.PathLike[str]") -> None:
    """Let others read a private file, as they can read an ordinary one."""
    os.chmod(path, 0o644)


def copy_permissions(path: str, descriptor: int) -> None:
    os.fchmod(descriptor, os.stat(path).st_mode & 0o777)


def flush(descriptor: int) -> None:
    """Return once an open file's data is on the disk."""
    if sys.platform == "darwin":
        # There, `fsync` leaves the data in the drive's cache. It is all that a network drive offers, though.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def flush_path(path: str) -> None:
    """Flush a file or a folder by its path. For a folder, this makes the names of its files durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def lock(descriptor: int, *, wait: bool, shared: bool = False) -> bool:
    """Lock an open file until it is closed or this process dies. Without `wait`, False if another process has it."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


def when_free(use: "Callable[[], Result]", seconds: float = 0) -> "Result":
    """Read, replace or delete a file, trying again for some `seconds` if another process is in the way."""
    return use()


def replace(source: "str | os.PathLike[str]", target: "str | os.PathLike[str]") -> None:
    """Rename a file or a folder in one step, in place of any file of that name."""
    os.replace(source, target)


def remove(path: "str | os.PathLike[str]") -> None:
    """Delete a file, if it exists."""
    try:  # noqa: SIM105 (`contextlib` is slow to import)
        os.unlink(path)
    except FileNotFoundError:
        pass


def remove_tree(folder: "str | os.PathLike[str]") -> None:
    """Delete a folder with all that it holds, if it exists. Others may be writing in it meanwhile."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


# A channel between the processes of one user


class Listener:
    """Takes connections from this user only, and takes the place of any earlier listener at its path."""

    def __init__(self, path: str) -> None:
        import socket

        remove(path)
        self._socket = socket.socket(socket.AF_UNIX)
        _with_short_path(path, self._socket.bind)
        os.chmod(path, 0o600)
        self._socket.listen(128)

    def accept(self, timeout: float) -> "socket.socket | None":
        """The next connection, or None if none comes in time."""
        self._socket.settimeout(timeout)
        try:
            return self._socket.accept()[0]
        except TimeoutError:
            return None

    def close(self) -> None:
        self._socket.close()


def connect(path: str, timeout: float) -> "_socket.socket | None":
    """Connect to a listener, or return None if there is none."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        _with_short_path(path, connection.connect)
    except OSError:
        connection.close()
        return None
    return connection


def _with_short_path(path: str, use: "Callable[[str], None]") -> None:
    """A socket's path holds about 100 bytes, so a longer one goes through a link that lasts for this one use."""
    if len(os.fsencode(path)) < _LONGEST_SOCKET_PATH:
        return use(path)
    # TMPDIR may be long itself. Nobody else can replace what is ours in /tmp.
    os.symlink(os.path.dirname(path), link := f"/tmp/lorebook-{os.urandom(8).hex()}")
    try:
        return use(os.path.join(link, os.path.basename(path)))
    finally:
        os.unlink(link)


# Processes


def start_detached(command: "Sequence[str]", environment: "Mapping[str, str]") -> int:
    """Start a process that outlives this one and has none of its streams, and return its id."""
    streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    try:
        return os.posix_spawn(command[0], list(command), environment, file_actions=streams, setsid=True)
    except NotImplementedError:
        # A Python that was built for an old C library, as conda's is, has only the slower way.
        from subprocess import DEVNULL

        child = start_group(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment)
        child.returncode = 0  # `has_ended` collects it, so Popen need not.
        return child.pid


def has_ended(child: int) -> bool:
    """Whether a process from `start_detached` has ended. If so, it is collected."""
    try:
        return bool(os.waitpid(child, os.WNOHANG)[0])
    except ChildProcessError:
        return True


def release_inherited() -> None:
    """Let go of the parent's pipes, which would keep it waiting, and of its folder, which would stay in use.

    Its umask goes too, so that all that this process creates is private.
    """
    os.umask(0o077)
    os.closerange(3, 4096)
    os.chdir("/")


def release_free_memory() -> None:
    """glibc keeps what was freed for this process, unless it is told otherwise."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def lower_thread_priority() -> None:
    """Make the calling thread give way to the user's other work, for the rest of its life."""
    if sys.platform == "darwin":
        os.setpriority(_DARWIN_THREAD, 0, _DARWIN_BACKGROUND)
    else:
        # Linux applies this to one thread. At the lowest priority, it would be slow to give back a lock that it holds.
        os.nice(10)


def start_group(command: "Sequence[str]", **options: "Any") -> "Popen[bytes]":
    """Start a process that `kill_group` can end together with all that it starts."""
    from subprocess import Popen

    return Popen(command, start_new_session=True, **options)


def kill_group(process: "Popen[bytes]") -> None:
    os.killpg(process.pid, _signal.SIGKILL)


def replace_process(command: "Sequence[str] | Sequence[bytes]", environment: "Mapping[str, str]") -> "NoReturn":
    """Run a command in place of this process, so that it has the terminal and gives the exit status."""
    # Python ignores these, and an ignored signal stays so across exec.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execvpe(command[0], tuple(command), environment)
