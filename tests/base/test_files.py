"""Files read as they did in 0.1.0, and are written back in the form that they have."""

import random

import pytest

from lorebook import InvalidInput
from lorebook.base.files import read_text, rewrite
from lorebook.search.sources.files import lines_of

WESTERN = "the café Zoë naïve — “quoted” €5 ü ß deploy x=1 {} \n \r\n".split(" ")
UNDEFINED = "\x81\x8d\x8f\x90\x9d"
FORMS = [
    *(("\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
    *(("", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
]


def saved(text, encoding):
    if encoding != "cp1252":
        return text.encode(encoding)
    return b"".join(character.encode("latin-1" if character in UNDEFINED else encoding) for character in text)


@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_short_and_long_texts_are_read_exactly_and_keep_their_form(tmp_path, mark, encoding):
    chance, file = random.Random(1), tmp_path / "note.md"
    words = [*WESTERN, *UNDEFINED, *(() if encoding == "cp1252" else ("日本語", "Привет", "🙂"))]
    for count in (1, 2, 5, 300) * 15:
        text = "# é " + " ".join(chance.choices(words, k=count))
        file.write_bytes(saved(mark + text, encoding))
        assert read_text(file, lenient=True) == text.replace("\r\n", "\n")
        assert rewrite(file, lambda old: old + "€")
        assert file.read_bytes() == saved(f"{mark}{text}€", encoding)


@pytest.mark.parametrize("text", ["\0abc", "a\0bc", "a\0"])
def test_a_stray_nul_does_not_make_a_file_utf_16(tmp_path, text):
    (file := tmp_path / "note.md").write_bytes(text.encode())
    assert read_text(file) == text


def test_a_strict_reading_names_the_line_that_is_not_unicode(tmp_path):
    (file := tmp_path / "config.toml").write_bytes("a = 1\n# café\n".encode("cp1252"))
    with pytest.raises(InvalidInput, match=r"Line 2 of .* is not UTF-8"):
        read_text(file)


def test_a_repositorys_file_may_mix_encodings_and_shows_no_undefined_byte():
    assert lines_of("café\r\n".encode() + b"caf\xe9 \x9d\n") == ["café", "café \ufffd"]
