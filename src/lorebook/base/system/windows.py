"""The system's calls on Windows. `posix` says what each is for, and the comments here say what differs."""

import _signal
import _socket
import errno
import msvcrt
import os
import sys
import time

import win32file

from lorebook.base.system import windows_access

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable, Mapping, Sequence
    from subprocess import Popen
    from typing import Any, NoReturn, TypeVar

    Result = TypeVar("Result")

assert sys.platform == "win32"

PROTECTS_OPEN_FILES = True

_BRIEF_USE = 2.0
"""Seconds for which a reader, a virus scanner or the search indexer may keep a file open."""
_LOCKED_BYTE = 1 << 30
"""In units of 4 GB. A lock keeps others from reading its bytes, so it is on one far beyond the file's end."""
_SECRET_BYTES = 32
_SECRET_WAIT = 0.2
"""Seconds. A caller sends the secret as soon as it has connected, and a silent stranger must not hold up the rest."""

_LOCK_VIOLATION, _FOLDER_NOT_EMPTY = 33, 145
_APPEND_DATA, _READ_ATTRIBUTES, _WRITE_DAC, _SYNCHRONIZE = 0x4, 0x80, 0x40000, 0x100000
_LOCK_FAIL_IMMEDIATELY, _LOCK_EXCLUSIVE = 1, 2

_children: "dict[int, Popen[bytes]]" = {}


def machine_id() -> str:
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SOFTWARE\Microsoft\Cryptography") as key:
            return str(winreg.QueryValueEx(key, "MachineGuid")[0])
    except OSError:
        return ""


def user_id() -> str:
    return windows_access.user()


def use_utf8(arguments: "Sequence[str]") -> None:
    """Paths and the console always are. Pipes and redirections would be in the code page, with CRLF."""
    streams: tuple[Any, ...] = sys.stdin, sys.stdout, sys.stderr
    for stream in streams:
        if stream and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline=None if stream is sys.stdin else "\n")


def is_closed_pipe(error: Exception) -> bool:
    is_plain = isinstance(error, OSError) and not (error.filename or error.winerror)
    return isinstance(error, BrokenPipeError) or (is_plain and error.args[:1] == (errno.EINVAL,))


def _call(path: "str | os.PathLike[str] | None", function: "Callable[..., Any]", *arguments: object) -> "Any":
    """Call pywin32, and raise its errors as the `OSError` that Python's own functions would."""
    try:
        return function(*arguments)
    except win32file.error as error:
        raise OSError(0, error.strerror.rstrip("."), path and os.fspath(path), error.winerror) from None


# Files


def open_private(path: "str | os.PathLike[str]", flags: int) -> int:
    """Unlike with Python's `open`, the file can be renamed while it is open, and appending is atomic."""
    if flags & os.O_APPEND:
        access = _APPEND_DATA | _READ_ATTRIBUTES | _SYNCHRONIZE
    else:
        access = win32file.GENERIC_READ | (win32file.GENERIC_WRITE if flags & (os.O_WRONLY | os.O_RDWR) else 0)
    sharing = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE | win32file.FILE_SHARE_DELETE
    creation = win32file.CREATE_NEW if flags & os.O_EXCL else win32file.OPEN_ALWAYS
    access |= _WRITE_DAC if flags & os.O_EXCL else 0  # For `copy_permissions`.
    security = windows_access.private()
    handle = _call(path, win32file.CreateFile, os.fspath(path), access, sharing, security, creation, 0, None)
    return msvcrt.open_osfhandle(handle.Detach(), os.O_NOINHERIT)


def create_private_file(path: "str | os.PathLike[str]") -> None:
    os.close(open_private(path, os.O_RDONLY))


def create_private_folder(path: "str | os.PathLike[str]") -> None:
    if os.path.isdir(path := os.path.abspath(path)):
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        _call(path, win32file.CreateDirectoryW, path, windows_access.private())
    except FileExistsError:
        if not os.path.isdir(path):
            raise


def is_private(path: str) -> bool:
    return not _call(path, windows_access.others_with_access, path)


def command_to_make_private(folder: str) -> str:
    return f'icacls "{folder}" /inheritance:r /grant:r "*{user_id()}:(OI)(CI)F"'


def share(path: "str | os.PathLike[str]") -> None:
    _call(path, windows_access.inherit, os.fspath(path))


def copy_permissions(path: str, descriptor: int) -> None:
    when_free(lambda: _call(path, windows_access.copy, path, msvcrt.get_osfhandle(descriptor)))


def flush(descriptor: int) -> None:
    os.fsync(descriptor)


def flush_path(path: str) -> None:
    """A folder cannot be flushed. Instead, `replace` returns only once the new name is on the disk."""
    if not os.path.isdir(path):
        with when_free(lambda: open(path, "r+b")) as file:
            flush(file.fileno())


def lock(descriptor: int, *, wait: bool, shared: bool = False) -> bool:
    flags = (0 if shared else _LOCK_EXCLUSIVE) | (0 if wait else _LOCK_FAIL_IMMEDIATELY)
    where = win32file.OVERLAPPED()
    where.OffsetHigh = _LOCKED_BYTE
    try:
        _call(None, win32file.LockFileEx, msvcrt.get_osfhandle(descriptor), flags, 1, 0, where)
    except OSError as error:
        if error.winerror != _LOCK_VIOLATION:
            raise
        return False
    return True


def when_free(use: "Callable[[], Result]", seconds: float = _BRIEF_USE) -> "Result":
    """A file that is in use gives the same error as one that is forbidden, so both are tried again."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return use()
        except OSError as error:
            is_in_use = isinstance(error, PermissionError) or error.winerror == _FOLDER_NOT_EMPTY
            if not is_in_use or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def replace(source: "str | os.PathLike[str]", target: "str | os.PathLike[str]") -> None:
    flags = win32file.MOVEFILE_REPLACE_EXISTING | win32file.MOVEFILE_WRITE_THROUGH
    when_free(lambda: _call(target, win32file.MoveFileExW, os.fspath(source), os.fspath(target), flags))


def remove(path: "str | os.PathLike[str]") -> None:
    try:
        when_free(lambda: os.unlink(path))
    except FileNotFoundError:
        return


def remove_tree(folder: "str | os.PathLike[str]") -> None:
    import shutil

    def remove_anyway(delete: "Callable[[str], object]", path: str, failure: "Any") -> None:
        if isinstance(failure[1], FileNotFoundError):
            return
        if delete is not os.unlink:
            raise failure[1]
        os.chmod(path, 0o600)  # Git makes its objects read-only.
        delete(path)

    when_free(lambda: shutil.rmtree(folder, onerror=remove_anyway))


# A channel between the processes of one user


class Listener:
    """Python has no Unix sockets here, so this is a loopback port that answers only those who know its secret.

    The private file at the path holds both. It is locked for as long as the listener lives, so that nobody tells the
    secret to a stranger who has taken the port since.
    """

    def __init__(self, path: str) -> None:
        import socket

        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.listen(128)
        self._secret = os.urandom(_SECRET_BYTES)
        self._file = open_private(path, os.O_RDWR)
        os.write(self._file, self._secret + self._socket.getsockname()[1].to_bytes(2))
        lock(self._file, wait=True)

    def accept(self, timeout: float) -> "socket.socket | None":
        from hmac import compare_digest

        self._socket.settimeout(timeout)
        try:
            connection = self._socket.accept()[0]
        except (TimeoutError, ConnectionError):
            return None
        try:
            connection.settimeout(_SECRET_WAIT)
            if compare_digest(connection.recv(_SECRET_BYTES), self._secret):
                return connection
        except OSError:
            pass
        connection.close()
        return None

    def close(self) -> None:
        os.close(self._file)
        self._socket.close()


def connect(path: str, timeout: float) -> "_socket.socket | None":
    connection = _socket.socket()
    try:
        with open(path, "rb") as file:
            # This also spares the two seconds that Windows takes to find that a port is closed.
            if lock(file.fileno(), wait=False, shared=True):
                raise ConnectionRefusedError
            secret, port = file.read(_SECRET_BYTES), int.from_bytes(file.read(2))
        connection.settimeout(timeout)
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connection.connect(("127.0.0.1", port))
        connection.sendall(secret)
    except OSError:
        connection.close()
        return None
    return connection


# Processes


def start_detached(command: "Sequence[str]", environment: "Mapping[str, str]") -> int:
    import subprocess

    def start(flags: int) -> "Popen[bytes]":
        # With no console at all, each console program that it starts, such as Git, would open a window.
        flags |= subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        nothing = subprocess.DEVNULL
        # A virtual environment's launcher stays in the folder where it began, which then could not be deleted.
        folder = os.path.splitdrive(sys.executable)[0] + os.sep
        return subprocess.Popen(
            command, stdin=nothing, stdout=nothing, stderr=nothing, env=environment, cwd=folder, creationflags=flags
        )

    try:
        child = start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:
        # The host keeps all that it starts in a job, and so will end this too. The next hook starts another.
        child = start(0)
    _children[child.pid] = child
    return child.pid


def has_ended(child: int) -> bool:
    if has_ended := _children[child].poll() is not None:
        del _children[child]
    return has_ended


def release_inherited() -> None:
    os.chdir(os.sep)


def release_free_memory() -> None:
    """The heap does that by itself."""


def lower_thread_priority() -> None:
    import win32api
    import win32process

    win32process.SetThreadPriority(win32api.GetCurrentThread(), win32process.THREAD_PRIORITY_BELOW_NORMAL)


def start_group(command: "Sequence[str]", **options: "Any") -> "Popen[bytes]":
    import subprocess

    import win32job

    process = subprocess.Popen(command, creationflags=subprocess.CREATE_NO_WINDOW, **options)
    fields = vars(process)
    fields["job"] = _call(None, win32job.CreateJobObject, None, "")
    try:
        _call(None, win32job.AssignProcessToJobObject, fields["job"], int(fields["_handle"]))
    except PermissionError:
        if process.poll() is None:
            process.kill()
            raise
    return process


def kill_group(process: "Popen[bytes]") -> None:
    import win32job

    win32job.TerminateJobObject(vars(process)["job"], 1)


def replace_process(command: "Sequence[str]", environment: "Mapping[str, str]") -> "NoReturn":
    """There is no `exec`, so this process waits, and passes the exit status on."""
    import subprocess

    # The whole console gets Ctrl+C, and it is the command's to handle.
    for number in (_signal.SIGINT, _signal.SIGBREAK):
        _signal.signal(number, lambda *_: None)
    status = subprocess.call(command, env=environment)
    # A status is an unsigned 32-bit number, but is given as a signed one.
    os._exit(status - (status >> 31 << 32))
