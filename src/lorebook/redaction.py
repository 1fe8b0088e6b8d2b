"""Removing secrets and private text, before anything is written.

Each rule names words without which it cannot match. Most text has none of them, so a hook seldom compiles a
pattern, and an import seldom runs one. Every pattern starts at such a word and never rescans a long run,
which keeps the time linear.
"""

import re

from lorebook.model import markers
from lorebook.model.spans import without_spans

_EDGE = r"(?<![A-Za-z0-9_-])"

# Secrets known by their shape: what to call one, its telltale words in lower case, and its pattern.
# Where there is a group, the text before it stays.
_SHAPES = (
    (
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        # A key that was cut off has no last line, and goes as far as it looks like one.
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:(?:\s|\\[nr])++[A-Za-z0-9+/=]{16,}+)*+)",
    ),
    ("private key", ("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("jwt", ("eyj",), _EDGE + r"eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+(?:\.[\w-]++){0,2}"),
    ("key", ("sk-",), _EDGE + r"sk-(?=[\w-]{0,80}?[A-Za-z0-9]{16})(?=[\w-]{0,200}?[0-9A-Z])[\w-]{20,}"),
    ("key", ("k_live_", "k_test_", "whsec_"), _EDGE + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("key", ("akia", "asia"), _EDGE + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("key", ("aiza", "gocspx-", "ya29."), _EDGE + r"(?:AIza|GOCSPX-|ya29\.)[\w-]{24,}"),
    ("key", ("sg.",), _EDGE + r"SG\.[\w-]{16,}+\.[\w-]{16,}"),
    ("key", ("gsk_", "xai-", "pplx-", "r8_"), _EDGE + r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    ("token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _EDGE + r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("token", ("github_pat_", "glpat-", "pypi-age"), _EDGE + r"(?:github_pat_|glpat-|pypi-AgE)[\w-]{20,}"),
    ("token", ("hf_", "npm_", "_v1_", "shpat_"), _EDGE + r"(?:hf|npm|do[por]_v1|shpat)_[A-Za-z0-9]{30,}"),
    ("token", ("xox", "xapp-"), _EDGE + r"(?:xox[abeoprs]|xapp)-\d[\w-]{10,}"),
    ("token", (":aa",), r"(?<!\d)\d{8,10}:AA[\w-]{30,}"),
    ("token", ("hooks.slack.com",), r"hooks\.slack\.com/(?:services|workflows)/([\w/]{20,})"),
    ("token", ("/api/webhooks/",), r"/api/webhooks/\d{15,}/([\w-]{30,})"),
    ("token", ("bearer ",), r"(?i:\bbearer) ++((?=[\w.~+/-]{0,64}\d)[\w.~+/-]{16,}=*)"),
    (
        "token",
        ("authorization",),
        r"(?i:authorization[\"']?: *+[\"']?(?:basic|token|bearer)) ++([\w.~+/-]{12,}=*)",
    ),
    ("password", ("@",), r"://[^\s:/@\[]{0,128}+:(?![$<{%*\[]|\d{1,5}/)([^\s/]{1,256})@(?=[\w\[])"),
    (
        "password",
        ("curl ",),
        r"\bcurl [^\n]{0,200}?(?:-u|--user)[ =][\"']?[\w.@-]{1,64}:(?![$<{\[])([^\s\"']+)",
    ),
)

# Secrets known by the name that they are assigned to.
_NAMES = ("pass", "pwd", "secret", "token", "key", "credential")
_ASSIGNMENT = r"""(?ix)
    (?P<name> pass(?:word|wd|phrase) | (?<=[_.-])(?:pass|pwd) | (?<=;)pwd | secret(?:[_-]?key(?:[_-]?base)?)? | token
            | (?:api|access|account|private|signing|encryption|master|auth|license)[_\ -]?key | credentials? )
    (?P<sign> \\?["'`\]*]{0,3} (?::\ ?str(?:ing)?)? [\ \t]{0,8} (?: := | => | =(?!=) | :(?!:) ) \*{0,2} [\ \t]{0,8}
            | [\ ](?:is|was)[:]?[\ ] | [\ ] )
    (?: \\?(?P<quote>["'`]) (?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,4096}+) \\?(?P=quote)
      | (?P<bare>[^\s"'`,;()\[\]{}<>&]++(?:&(?![\w-]{1,40}=|&|\s)[^\s"'`,;&]*+)*+) (?P<next>[,;()\[<]?) )
"""
_PLACEHOLDER = r"(?i)[$%<{\[]|[x*.•…_-]+$|your[_ -]|(?:https?://|[~.]*/[\w.-]+/)|.*(?:\.\.\.|\$\{|\{\{)"
_CODE_WORDS = frozenset(
    "string str none null nil true false undefined required optional boolean number bytes secretstr "  # noqa: SIM905
    "unknown hidden invalid incorrect missing expired changed default string? varchar".split()
)


def clean(text: str) -> str:
    """What may be stored of a text: no secrets, nothing private, and nothing that Lorebook injected."""
    if not text.isascii():
        # A lone surrogate cannot be written as UTF-8.
        text = text.encode(errors="replace").decode()
    if "[lorebook:" in text:
        text = without_spans(text, markers.BRIEFING_START, markers.BRIEFING_END)
        text = without_spans(text, markers.RECALL_START, markers.RECALL_END)
    lowered = text.lower()
    if "<private" in lowered:
        text = _without_private(text)
        lowered = text.lower()
    for label, words, pattern in _SHAPES:
        for word in words:
            if word in lowered:
                text = _without_shape(text, label, pattern)
                break
    if any(word in lowered for word in _NAMES):
        text = _without_assignments(text)
    return text.replace("\0", "").strip()


def _without_private(text: str) -> str:
    """Drop `<private>` spans, nested ones too. One that is never closed runs to the end."""
    kept = []
    depth = position = 0
    for tag in re.finditer(r"(?i)(?<!`)<(/?)private\s*>|<(/?)private\s*>(?!`)", text):
        closing = "/" in tag[0]
        if depth == 0 and not closing:
            kept.append(text[position : tag.start()])
        elif depth == 1 and closing:
            position = tag.end()
        depth = max(0, depth - 1) if closing else depth + 1
    return "".join(kept) + ("" if depth else text[position:])


def _without_shape(text: str, label: str, pattern: str) -> str:
    def replace(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        return f"{text[match.start() : start]}[redacted {label}]{text[end : match.end()]}"

    return re.sub(pattern, replace, text)


def _without_assignments(text: str) -> str:
    kept = []
    position = search_from = 0
    pattern = re.compile(_ASSIGNMENT)
    while match := pattern.search(text, search_from):
        group = "quoted" if match["quote"] else "bare"
        if _is_secret(match, match[group]):
            kept += [text[position : match.start(group)], "[redacted secret]"]
            position = search_from = match.end(group)
        else:
            # What looked like a value may itself be a name, as in `secret password=...`.
            search_from = max(match.start(group), match.end(group) - 64)
    return "".join(kept) + text[position:]


def _is_secret(match: re.Match[str], value: str) -> bool:
    name, sign = match["name"], match["sign"]
    if re.match(_PLACEHOLDER, value) or value.lower().rstrip(".") in _CODE_WORDS:
        return False
    is_password = name.lower().startswith(("pass", "pwd"))
    word = value.rstrip(".!?:")
    is_mixed = re.search(r"\d", word) is not None and re.search(r"[A-Za-z]", word) is not None
    if sign == " ":
        flag = match.string[max(0, match.start() - 24) : match.start()].rpartition(" ")[2]
        return flag.startswith("--") and not value.startswith("-") and (is_mixed or bool(match["quote"]))
    if not ("=" in sign or sign.strip().endswith((":", "*"))) or sign.startswith((" is", " was")):
        return len(word) >= (6 if is_password else 16) and is_mixed and " " not in word
    if match["quote"]:
        if is_password:
            return value.lower() != name.lower() and "password" not in value.lower().split()
        return len(value) >= 8 and " " not in value and (is_mixed or len(value) >= 20 or name.isupper())
    if match["next"] in ("(", "[", "<") or re.fullmatch(
        r"[A-Za-z_]\w{0,30}(?:(?:\??\.|->|::)[A-Za-z_]\w{0,30})+", word
    ):
        return False
    if not re.fullmatch(r"[*&!@:]?[A-Za-z_]+\d?", word) or (word[-1].isdigit() and sign != " = "):
        return len(word) >= (4 if is_password else 8) and (is_password or is_mixed)
    # A plain word is a variable in code, and a value in a shell line or a settings file.
    if sign == " = " or match["next"] or any(part in word.lower() for part in _NAMES) or word.isupper():
        return False
    if name.isupper() and sign == "=":
        return len(word) >= (4 if is_password else 8)
    return is_password and len(word) >= 6 and match.string[match.end() : match.end() + 1] in ("", "\n", "\r", "&")
