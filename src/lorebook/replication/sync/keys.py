"""The remote's encryption key. It is stored there under the passphrase, and its public half is never stored.

So whoever can write a batch that decrypts has had the key, and no signature is needed.
"""

import base64
import json

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.extras import needs

with needs("sync", "Syncing through a folder or a bucket"):
    import pyrage

MARKER = "lorebook.json"
_FORMAT = 1


def new_marker(passphrase: str | None) -> bytes:
    key = None
    if passphrase is not None:
        locked = pyrage.passphrase.encrypt(str(pyrage.x25519.Identity.generate()).encode(), passphrase)
        key = base64.b64encode(locked).decode()
    return json.dumps({"format": _FORMAT, "key": key}).encode()


def unlock(marker: bytes, passphrase: str | None, url: str) -> str | None:
    """Return the remote's key, if any. The user must expect there to be none, or a remote could ask for plain text."""
    try:
        format, locked = (fields := json.loads(marker))["format"], fields.get("key")
        if format > _FORMAT:
            raise Refused(f"{url} was set up by a newer Lorebook. Upgrade Lorebook to use it.")
        if locked is None and passphrase is not None:
            raise Refused(f"{url} is not encrypted. If you expect that, add --no-encryption.")
        if locked is not None and passphrase is None:
            raise Refused(f"{url} is encrypted. Leave out --no-encryption, and give its passphrase.")
        if passphrase is None:
            return None
        return str(pyrage.passphrase.decrypt(base64.b64decode(locked), passphrase), "ascii")
    except (ValueError, LookupError, TypeError):
        raise InvalidInput(f"{url}/{MARKER} is damaged, or is not Lorebook's. Choose another folder.") from None
    except pyrage.DecryptError as error:
        # age sets the work by the speed of the machine that locks, and refuses what would take this one too long.
        if "Excessive work" in str(error):
            problem = f"This machine is too slow or too busy to unlock {url}."
            raise Unavailable(f"{problem} Try again when it is idle.") from None
        raise InvalidInput(f"That passphrase does not open {url}. Give the one from the first machine.") from None


def encrypt(data: bytes, key: str | None) -> bytes:
    return bytes(pyrage.encrypt(data, [pyrage.x25519.Identity.from_str(key).to_public()])) if key else data


def decrypt(data: bytes, key: str | None) -> bytes:
    """Raises a ValueError if the data was changed, or sealed with another key."""
    try:
        return bytes(pyrage.decrypt(data, [pyrage.x25519.Identity.from_str(key)])) if key else data
    except (pyrage.DecryptError, OSError) as error:
        raise ValueError(error) from None
