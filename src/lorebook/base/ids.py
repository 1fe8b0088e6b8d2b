"""Ids: 12 characters of lower-case Crockford base 32, which is 60 bits."""

import re
from _blake2 import blake2b  # The one that `hashlib` offers, without the milliseconds of loading OpenSSL.
from os import urandom

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
# The top five bits of each of twelve bytes pick a character.
_CHARACTERS = bytes(ord(_ALPHABET[byte >> 3]) for byte in range(256))
CITED = re.compile(f"\\[([{_ALPHABET}]{{12}})\\]")
_ID = re.compile(f"[{_ALPHABET}]{{12}}")


def new_id() -> str:
    return urandom(12).translate(_CHARACTERS).decode()


def derived_id(*parts: str) -> str:
    """The id that every machine gives to the same parts."""
    return _hash(parts, 12).translate(_CHARACTERS).decode()


def former_id(name: str) -> str:
    """The id of an imported entry, from the one that its tool gave it, so that old citations still resolve."""
    return derived_id("formerly", name)


def derived_number(*parts: str) -> int:
    """Like `derived_id`, as an integer that SQLite can hold."""
    return int.from_bytes(_hash(parts, 8), signed=True)


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def slug(name: str) -> str:
    """Normalise a name. `+` and `#` are kept, so that C, C++ and C# stay distinct."""
    return re.sub(r"(?:[^\w+#]|_)+", "-", name.casefold()).strip("-")


def _hash(parts: tuple[str, ...], size: int) -> bytes:
    return blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=size).digest()
