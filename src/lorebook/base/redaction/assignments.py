"""Secrets that are known only by the name they are given: `DB_PASSWORD=...`, `"api_key": "..."`.

The difficulty is code, which gives the same names to variables and calls. How sure the name makes us decides
how much the value has to look like a secret.
"""

import re

TELLTALES = ("pass", "pwd", "secret", "token", "key", "credential")

# A name's telling word, with whatever follows it in the name, and then the sign that gives it a value.
_ASSIGNMENT = r"""(?ix)
    (?P<word> pass(?:wor[dt]|wd|phrase)? | pwd | secret | token | key | credentials? )
    (?P<suffix> (?>(?:[_-][a-z0-9]{1,20}+){0,3}) )
    (?P<sign> \\?["'`\]*]{0,3} (?::\ ?str(?:ing)?)? [\ \t]{0,40}+ (?: := | => | =(?!=) | :(?!:) ) \*{0,2} [\ \t]{0,40}+
            | \ (?:is|was):?\ (?=\S{0,64}\d) | \ (?=\S{0,64}\d|["']) )
"""
_QUOTED = r"""\\?(["'`])((?>(?:(?!\\?\1)[^\n]){1,4096}))\\?\1"""
_SHELL_WORD = r"""[^\s"'`]{1,4096}"""
_CODE_WORD = r"""(?:[^\s"'`,;()\[\]{}<>&]|&(?![\w-]{1,40}=|&|\s)){1,4096}"""

_PLACEHOLDER = (
    r"(?i)\$(?:[{(]|[a-z_]\w*[,;.)]?$|\d$)|%(?:[s(]|\w+%)|[<{\[]|[x*.•…_-]+$|your[_ -]|https?://|[~.]*/[\w.-]+/"
    r"|.*(?:\.\.\.|\$\{|\{\{)|(?:str|string|none|null|nil|true|false|undefined|required|optional|boolean|number|bytes"
    r"|secretstr|unknown|hidden|invalid|incorrect|missing|expired|changed|default|varchar|password|text)\W?$"
)
_CALL_OR_ATTRIBUTE = (
    r"[A-Za-z_][\w.]{0,60}[(\[](?:[\"'`]|[\w., ]{0,60}[)\]])|[a-z_]\w{0,30}(?:(?:\??\.|->|::)[A-Za-z_]+)+\b"
)
_STRONG_KEY = r"(?i)(?:api|access|account|private|secret|signing|encryption|master|auth|license)[_ -]?$"
_OPEN_KEY = r"^KEY$|PUBLI(?:C|SHABLE)_KEY"
_SERVICE = r"(?i)(?:db|mysql|pg|redis|smtp|mail|ftp|ssh|admin|root|user|auth)[_.-]?$|;$"
# A name that ends like this describes a secret, and does not hold one.
_ABOUT = (
    r"(?i)[_-](?:file|path|dir|url|uri|endpoint|name|id|arn|type|header|field|env|var|prefix|length|len|size|count"
    r"|limit|ttl|expiry|expires|lifetime|timeout|policy|regex|pattern|label|hint|error|message|algorithm|format|seconds)\b"
)


def redact(text: str) -> str:
    kept = []
    position = 0
    for match in re.finditer(_ASSIGNMENT, text):
        if match.end() > position and (span := _secret_after(match)):
            kept += [text[position : span[0]], "[redacted secret]"]
            position = span[1]
    return "".join(kept) + text[position:]


def _secret_after(match: re.Match[str]) -> tuple[int, int] | None:
    text, start, word, sign = match.string, match.end(), match["word"].lower(), match["sign"]
    before = text[max(0, match.start() - 40) : match.start()]
    name = re.split(r"[^\w-]", before)[-1] + match["word"] + match["suffix"]
    if re.search(_ABOUT, match["suffix"].replace("_", "-")):
        return None
    is_shell = name.isupper() and sign == "="
    is_password = word in ("password", "passwort", "passwd", "passphrase") or (
        word in ("pass", "pwd") and bool(is_shell or re.search(_SERVICE, before))
    )
    is_telling = is_password or word not in ("pass", "pwd", "key") or bool(re.search(_STRONG_KEY, before))
    # Any old key may be a commit hash or a UUID, but in a setting such as STRIPE_KEY it is a secret.
    if not (is_telling or (word == "key" and name.isupper() and not re.search(_OPEN_KEY, name))):
        return None

    quoted = re.compile(_QUOTED).match(text, start)
    bare = re.compile(_SHELL_WORD if is_shell else _CODE_WORD).match(text, start)
    if not (quoted or bare):
        return None
    span = quoted.span(2) if quoted else (start, start + len(bare[0].rstrip(",;") if bare else ""))
    value = text[span[0] : span[1]]
    if re.match(_PLACEHOLDER, value) or (not quoted and re.compile(_CALL_OR_ATTRIBUTE).match(text, start)):
        return None
    is_mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value)) and " " not in value

    if not is_telling:
        is_secret = is_mixed and len(value) >= 16
    elif sign == " ":
        is_secret = (name.startswith("--") or "_" in name) and (is_mixed or bool(quoted)) and value[0] != "-"
    elif sign.startswith((" is", " was")):
        is_secret = is_mixed and len(value) >= (6 if is_password else 16)
    elif is_shell:
        is_secret = len(value) >= (4 if is_password else 8) and not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)
    elif quoted and is_password:
        is_secret = word == "passphrase" or not re.search(r"(?i)password |^[A-Z][a-z]+(?: \S+){3}", value)
    elif quoted:
        is_secret = len(value) >= 8 and " " not in value and (is_mixed or len(value) >= 20 or name.isupper())
    else:
        is_secret = _is_bare_secret(value.rstrip(".!?:"), sign, text[span[1] : span[1] + 40], is_password, is_mixed)
    return span if is_secret else None


def _is_bare_secret(value: str, sign: str, after: str, is_password: bool, is_mixed: bool) -> bool:
    """Return whether an unquoted value is a secret, and not the name of a variable."""
    if after.startswith(("(", "[", "<")) or re.fullmatch(r"[*&!@:]?[a-z][a-z0-9]{0,11}(?:_[a-z0-9]{1,12})+", value):
        return False
    if not re.fullmatch(r"[*&!@:]?[A-Za-z_]+", value):
        return len(value) >= 4 if is_password else is_mixed and len(value) >= 8
    # A plain word is a value only in a settings file or a query string, where it ends its line or its field.
    is_last = re.match(r"[ \t]*(?:$|[\r\n&#])", after) is not None
    is_a_name = value.isupper() or re.search(r"(?i)pass(?:word|wd)?$", value) is not None
    return is_password and sign != " = " and len(value) >= 6 and is_last and not is_a_name
