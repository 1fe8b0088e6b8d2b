"""Windows' access lists, which take the place of a file's mode."""

import sys

import win32security

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

assert sys.platform == "win32"

_ACCESS_LIST = win32security.DACL_SECURITY_INFORMATION
_SYSTEM_ACCOUNTS = ("S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4")
"""The system and its administrators, who can read any file as root can, and two names for a file's own owner."""
_THIS_PROCESS = -1


def user() -> str:
    token = win32security.OpenProcessToken(_THIS_PROCESS, win32security.TOKEN_QUERY)
    return str(
        win32security.ConvertSidToStringSid(win32security.GetTokenInformation(token, win32security.TokenUser)[0])
    )


def private() -> "Any":
    """Full access for this user and the system, handed down to what a folder holds, with nothing inherited.

    The user is named, because the owner of what an elevated process creates is the administrators' group.
    """
    entries = "".join(f"(A;OICI;FA;;;{account})" for account in (user(), *_SYSTEM_ACCOUNTS[:2]))
    attributes = win32security.SECURITY_ATTRIBUTES()
    attributes.bInheritHandle = False
    attributes.SECURITY_DESCRIPTOR = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
        f"D:P{entries}", win32security.SDDL_REVISION_1
    )
    return attributes


def others_with_access(path: str) -> set[str]:
    entries = win32security.GetFileSecurity(path, _ACCESS_LIST).GetSecurityDescriptorDacl()
    if entries is None:  # As on FAT, where everybody may do anything.
        return {"S-1-1-0"}
    listed = (entries.GetAce(index) for index in range(entries.GetAceCount()))
    allowed = (entry[-1] for entry in listed if entry[0][0] == win32security.ACCESS_ALLOWED_ACE_TYPE)
    return set(map(win32security.ConvertSidToStringSid, allowed)) - {user(), *_SYSTEM_ACCOUNTS}


def inherit(path: str) -> None:
    """Give a file the access that its folder hands down, in place of its own."""
    what = _ACCESS_LIST | win32security.UNPROTECTED_DACL_SECURITY_INFORMATION
    win32security.SetNamedSecurityInfo(path, win32security.SE_FILE_OBJECT, what, None, None, win32security.ACL(), None)


def copy(path: str, handle: int) -> None:
    win32security.SetKernelObjectSecurity(handle, _ACCESS_LIST, win32security.GetFileSecurity(path, _ACCESS_LIST))
