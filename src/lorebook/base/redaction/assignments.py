"""Secrets that are known only by the name they are given: `DB_PASSWORD=...`, `"api_key": "..."`.

The difficulty is code, which gives the same names to variables, types and calls. The name and the syntax decide how
much the value has to look like a secret.
"""

import re
from collections.abc import Iterator

from lorebook.base.redaction.placeholders import is_placeholder

_TRIGGERS = ("pass", "pwd", "secret", "token", "key", "credential")
_KEYWORD = r"pass(?:wor[dt]|wd|phrase)?|pwd|secret|token|key|credentials?"

# The last keyword in a name, the rest of the name, and the syntax that gives it a value. This is matched against the
# text in lower case, which is several times quicker than ignoring case.
_ASSIGNMENT = rf"""(?x)
    (?P<keyword> {_KEYWORD} )
    (?P<suffix> (?>(?:[_-](?!(?:{_KEYWORD})(?![a-z]))[a-z0-9]{{1,20}}+){{0,3}}) )
    (?: (?P<pair>      \\?["']?,?\s{{0,40}}+\\?["']?\bvalue\\?["']?\ ?[:=]\ ? )
      | (?P<argument>  ["'],\s{{0,40}}+(?:default\ ?[=:]\ ?)?(?=["']) )
      | (?P<fallback>  ["']?[\])]?\ (?:\|\||\?\?|\?:|or)\ (?=["']) )
      | (?P<expansion> :[-=](?=[^\s}}]{{1,256}}\}}) )
      | (?P<operator>  \\?["'`\]*]{{0,3}} (?::\ ?str(?:ing)?|\ \[[\w*]{{1,40}}\](?=:))? [\ \t]{{0,40}}+
                       (?: := | => | =(?!=) | :(?!:) ) \*{{0,2}} [\ \t]{{0,40}}+ )
      | (?P<prose>     \ (?:is|was):?\ (?=\S{{0,64}}\d) )
      | (?P<space>     \ (?=\S{{0,64}}\d|["']) | (?<=password)\ ) )
"""
# For the syntaxes that mean something else elsewhere, what has to stand before the name.
_REQUIRED_BEFORE = {
    "pair": r"""(?i)(?:name|key)\\?["']? ?[:=] ?\\?["']?[\w.:]*$""",
    "argument": r"""(?i)(?:env|get|set|put|define|fetch|config)\w*\(\s*["'][\w.]*$""",
    "fallback": r"""(?i)env\w*(?:\.get)?[.(\[]["']?$""",
    "expansion": r"\$\{$",
}
# After these, a value is a word of a shell command, and cannot be a variable of some program.
_SHELL_BEFORE = r"""(?:\s(?:-[edF]|--(?:env|set|data|build-arg|from-literal))[ =]|\bexport )["']?[\w.]*$"""
_HEADER_BEFORE = r"""\s(?:-H|--header)[ =]?["']$"""

# Names.
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_PASSWORD_WORDS = ("password", "passwort", "passwd", "passphrase")
_SERVICE_PREFIX = r"(?i)(?:db|mysql|pg|redis|smtp|mail|ftp|ssh|admin|root|user|auth)[_.-]?$|;$"
_SECRET_KEY_PREFIX = (
    r"(?i)(?:api|access|account|private|secret[\w-]*|signing|encryption|master|auth|license|subscription)[_ -]?$"
)
_HARMLESS_NAME = r"^KEY$|(?:PUBLIC|PUBLISHABLE|CACHE|IDEMPOTENCY|PARTITION)_KEY|(?:BY|COM)PASS"
# A name that ends like this describes a secret, and does not hold one.
_DESCRIPTIVE_SUFFIX = (
    r"-(?:file|path|dir|url|uri|endpoint|name|id|arn|type|header|field|env|var|prefix|length|len|size|count|limit|ttl"
    r"|expiry|expires|lifetime|timeout|policy|regex|pattern|label|hint|error|message|algorithm|format|seconds|stdin"
    r"|encryption|encoding|method|mode|scheme|provider|backend|class|command|version|placeholder|address|store|at)\b"
)

# Values.
# A quote with a space or a comma after it ends a string, as in `input("Password:")`, and does not begin a value.
_QUOTED = r"""\\?(["'`])(?!\s|[,)][\s,;.)])((?>(?:(?!\\?\1)[^\n]){1,4096}))\\?\1"""
_SHELL_WORD = r"""(?:(?!\\["'n]|&[\w-]{1,40}=|&&)[^\s"'`]){1,4096}"""
_CODE_WORD = r"""(?:(?!\\["'n])[^\s"'`,;()\[\]{}<>&]|&(?![\w-]{1,40}=|&|\s)){1,4096}"""
_EXPANSION_DEFAULT = r"[^\s}]+"
_LINE_END = r"[ \t]*(?:$|[\r\n]| #)"
# A setting's value may have any punctuation in it, but a line of code would end in some.
_SETTING_VALUE = rf"""(?=\S{{0,64}}\d)[^\s"'`]{{6,128}}+(?<![,;:(){{}}\[\]>])(?={_LINE_END})"""
# Google shows an app password as four groups of four letters, and people paste it so.
_APP_PASSWORD = rf"(?:[a-z]{{4}} ){{3}}[a-z]{{4}}(?={_LINE_END})"
_PHRASE = rf"(?:[a-z]{{3,12}} ){{3,23}}[a-z]{{3,12}}(?={_LINE_END})"
_CALL_OR_ATTRIBUTE = r"""(?x)
      [A-Za-z_][\w.:]{0,60} [(\[] (?: ["'`] | [\w.,\ ]{0,60}[)\]] )
    | [A-Za-z_]\w{0,30} (?: (?:[?!]?\.|->|::) (?:[a-z]{1,8}\d{1,3})?[A-Za-z_]{1,60}+ ){1,12} (?! [!@#$%^*+]*\w )
"""
_TYPE_NAME = r"[*&]?[A-Z]\w*(?:Array|String|Bytes|Buffer|Hash)"
_SNAKE_CASE = r"[*&!@:]?[a-z][a-z0-9]{0,11}(?:_[a-z0-9]{1,12})+"
_CAMEL_CASE = r"[A-Za-z]{1,20}\d{1,5}(?:[A-Z][a-z]{2,})+"
_JOINED_WORDS = r"(?:(?:[a-z]+\d{0,2}|\d{1,8})(?:[-_:./]|$)){2,}"
_SENTENCE = r"(?i:password|\b(?:is|be|must|not|the|your)\b)|^[A-Z][a-z]+(?: \S+){3}"


def redact(text: str) -> str:
    # The dotted capital I is the one letter whose lower case is longer, which would shift every position.
    lowered = text.replace("İ", "I").lower()
    if not any(map(lowered.__contains__, _TRIGGERS)):
        return text
    kept = []
    position = 0
    for match in re.finditer(_ASSIGNMENT, lowered):
        if match.start() >= position and (span := _Assignment(text, match).secret_span()):
            kept += [text[position : span[0]], "[redacted secret]"]
            position = span[1]
    return "".join(kept) + text[position:]


class _Assignment:
    """A name with a keyword in it, and the place where its value would begin."""

    def __init__(self, text: str, match: re.Match[str]) -> None:
        self.text, self.value_start = text, match.end()
        self.keyword, self.suffix, self.syntax = match["keyword"], match["suffix"], match.lastgroup or ""
        self.separator = match[self.syntax]
        self.before_keyword = text[max(0, match.start() - 80) : match.start()]
        self.before_name = self.before_keyword.rstrip(_NAME_CHARACTERS)
        self.name = self.before_keyword[len(self.before_name) :] + text[match.start() : match.end("suffix")]
        self.is_shell = self._is_shell()
        self.is_password = self._is_password()

    def secret_span(self) -> tuple[int, int] | None:
        if not self._may_hold_secret():
            return None
        quoted = re.compile(_QUOTED).match(self.text, self.value_start)
        start, value = (quoted.start(2), quoted[2]) if quoted else (self.value_start, self._unquoted_value())
        if value and not is_placeholder(value) and self._is_secret(value, is_quoted=bool(quoted)):
            return start, start + len(value)
        return None

    def _is_shell(self) -> bool:
        if self.separator == "=":
            is_variable_or_flag = self.name.isupper() or self.name.startswith("--")
            return is_variable_or_flag or bool(re.search(_SHELL_BEFORE, self.before_name))
        return self.syntax in ("pair", "expansion") or bool(re.search(_HEADER_BEFORE, self.before_name[-12:]))

    def _is_password(self) -> bool:
        if self.keyword in ("pass", "pwd"):
            is_variable = self.name.isupper() and self.separator.strip() != ":" and self.syntax != "space"
            return is_variable or bool(re.search(_SERVICE_PREFIX, self.before_keyword[-8:]))
        return self.keyword in _PASSWORD_WORDS

    def _is_plain_key(self) -> bool:
        """Return whether this is a key of no stated kind, which may as well be a cache's or a table's."""
        return self.keyword == "key" and not re.search(_SECRET_KEY_PREFIX, self.before_keyword[-30:])

    def _may_hold_secret(self) -> bool:
        if self.keyword in ("pass", "pwd") and not self.is_password:
            return False
        if self._is_plain_key() and not self.name.isupper():
            return False
        if re.search(_HARMLESS_NAME, self.name) or re.search(_DESCRIPTIVE_SUFFIX, self.suffix.replace("_", "-")):
            return False
        if self.separator == ":" and re.search(r"\barn:\S*$", self.before_name):
            return False
        return bool(re.search(_REQUIRED_BEFORE.get(self.syntax, ""), self.before_name))

    def _unquoted_value(self) -> str:
        """Return the value, or nothing if it is an expression."""
        if re.compile(_CALL_OR_ATTRIBUTE).match(self.text, self.value_start):
            return ""
        for pattern in self._value_patterns():
            if value := re.compile(pattern).match(self.text, self.value_start):
                return value[0].rstrip(",;")
        return ""

    def _value_patterns(self) -> Iterator[str]:
        """Yield the ways in which an unquoted value may end, the longest first."""
        if self.syntax == "expansion":
            yield _EXPANSION_DEFAULT
        if self.is_password and self.syntax in ("operator", "pair"):
            yield _PHRASE if self.keyword == "passphrase" and self.is_shell else _APP_PASSWORD
            is_in_brackets = re.search(r"[({][^\n)}]*\Z", self.before_name)
            if self.separator.endswith(" ") and not is_in_brackets:
                yield _SETTING_VALUE
        yield _SHELL_WORD if self.is_shell else _CODE_WORD

    def _is_secret(self, value: str, *, is_quoted: bool) -> bool:
        if self._is_plain_key():
            return len(value) >= 16 and _is_mixed(value) and not re.fullmatch(_JOINED_WORDS, value)
        if self.syntax == "prose":
            return _is_mixed(value) and len(value) >= (6 if self.is_password else 16)
        if self.syntax == "space":
            is_flag_or_variable = self.name.startswith("--") or "_" in self.name
            return is_flag_or_variable and value[0] != "-" and (is_quoted or self._is_secret_argument(value))
        if self.is_shell:
            return len(value) >= (4 if self.is_password else 8)
        return self._is_secret_string(value) if is_quoted else self._is_secret_word(value.rstrip(".!?:"))

    def _is_secret_argument(self, value: str) -> bool:
        """A plain word after `--password` is a secret where the command ends or goes on, and not in a sentence."""
        if _is_mixed(value):
            return True
        is_flag = self.name.startswith("--") and not re.search(r"""(?:["'`]|\b(?:the|and|or) )$""", self.before_name)
        is_last_word = re.match(rf"{_LINE_END}| [-\\|&]", self._after(value)) is not None
        return self.is_password and is_flag and is_last_word and value.islower() and len(value) >= 6

    def _is_secret_string(self, value: str) -> bool:
        if self.is_password:
            return self.keyword == "passphrase" or " " not in value or not re.search(_SENTENCE, value)
        return len(value) >= 8 and " " not in value and (_is_mixed(value) or len(value) >= 20 or self.name.isupper())

    def _is_secret_word(self, value: str) -> bool:
        """Return whether an unquoted value is a secret, and not the name of a variable or a type."""
        after = self._after(value)
        is_named_alike = value.replace(".", "").isidentifier() and value.lower().endswith(self.keyword)
        if is_named_alike or after.startswith(("(", "[", "<")) or re.fullmatch(_TYPE_NAME, value):
            return False
        is_snake_case = re.fullmatch(_SNAKE_CASE, value)
        if not self.is_password:
            return _is_mixed(value) and len(value) >= 8 and not (is_snake_case or re.fullmatch(_CAMEL_CASE, value))
        is_identifier = is_snake_case or re.fullmatch(r"[*&!@:]?[A-Za-z_]+", value)
        if not is_identifier or re.search(r"_\d\d+$", value):
            return len(value) >= 4
        # An identifier is a value only in a settings file or a query string, where it ends its line or its field.
        ends_field = re.match(rf"{_LINE_END}|[&#]|\\n", after) is not None
        is_name = value.isupper() or re.search(r"(?i)(?:pass(?:word|wd)?|_pwd?|_hash)$", value) is not None
        return self.separator != " = " and len(value) >= 6 and ends_field and not is_name

    def _after(self, unquoted_value: str) -> str:
        end = self.value_start + len(unquoted_value)
        return self.text[end : end + 40]


def _is_mixed(value: str) -> bool:
    """Return whether the value is one word with both letters and digits."""
    return " " not in value and bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
