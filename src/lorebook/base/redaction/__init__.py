"""Removing secrets and private text, before anything is written.

Each rule names words without which it cannot match. Most text has none of them, so a hook seldom compiles a
pattern, and an import seldom runs one. Every pattern starts at such a word and looks a bounded way ahead, or
consumes what it scans, which keeps the time linear.

No group is repeated possessively: early releases of Python 3.11, Debian 12's among them, match that wrongly.
"""

import re

from lorebook.base import markers
from lorebook.base.markers import without_spans
from lorebook.base.redaction import assignments

# A key starts a word, or follows an escape such as \n or %20.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_NOT_A_VARIABLE = r"(?![$<{\[*]|%[s(])"
_SECRET_NAME = r"(?i:password|passwd|secret|token|api_?key)"

# Secrets known by their shape: what to call one, its telltale words in lower case, and its pattern.
# Where there is a group, only that is the secret.
_IN_CONTEXT = (
    (
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?>(?:[^-]++|-(?!----))*)-----END [A-Z ]{0,40}-----"
        # A key that was cut off has no last line, and goes as far as it looks like one.
        r"|(?>(?:(?:\\[nr]|[^A-Za-z]){1,24}?(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*))",
    ),
    ("token", ("authorization",), r"(?i:authorization[\"']?: *+[\"']?(?:basic|token|bearer)) ++([\w.~+/-]{12,}=*)"),
    ("token", ("://",), r"://([\w-]{20,256}+)@"),
    (
        "password",
        ("://",),
        rf"://[^\s:/\[]{{0,128}}+:{_NOT_A_VARIABLE}(?!\d{{1,5}}[/?#]|(?i:password)@)"
        r"([^\s\"']{1,256}?)@(?![^\s/]{0,64}@)",
    ),
    (
        "password",
        ("curl ",),
        rf"\s(?:-u|--user)[ =](?!\d{{1,10}}:\d+\s)[\"']?[\w.@-]{{1,64}}:{_NOT_A_VARIABLE}([^\s\"']+)",
    ),
    ("password", ("mysql", "sshpass"), rf"(?:mysql[^\n]{{0,200}}? -p|sshpass -p ?)[\"']?{_NOT_A_VARIABLE}([^\s\"']+)"),
    (
        "password",
        ("docker login", "redis-cli"),
        rf"(?:docker login[^\n]{{0,200}}? -p|redis-cli[^\n]{{0,200}}? -a) [\"']?{_NOT_A_VARIABLE}([^\s\"']+)",
    ),
    ("password", ("machine ",), rf"\bmachine \S{{1,256}}+\s++login \S{{1,256}}+\s++password {_NOT_A_VARIABLE}(\S+)"),
    ("password", ("auth=(",), rf"auth=\([\"'][^\"'\n]{{1,128}}+[\"'], ?[\"']{_NOT_A_VARIABLE}([^\"'\n]+)"),
    (
        "password",
        ("密码", "パスワード"),
        rf"(?:密码|パスワード) ?[是为は:：=] ?{_NOT_A_VARIABLE}(?=[!-~]{{0,64}}\d)([!-~]{{6,}})",
    ),
    ("secret", ("define(",), rf"define\([\"']\w{{0,40}}{_SECRET_NAME}[\"'], ?[\"']{_NOT_A_VARIABLE}([^\"'\n]+)"),
    ("secret", ('" value="',), rf"(?:key|name)=\"[\w.:]{{0,40}}{_SECRET_NAME}\" value=\"{_NOT_A_VARIABLE}([^\"\n]+)"),
    (
        "password",
        ("password '", "identified by"),
        rf"(?i:with password|\bidentified by|(?-i:PASSWORD)) '{_NOT_A_VARIABLE}([^'\n]+)'",
    ),
    ("secret", ("</",), rf"<\w{{0,20}}{_SECRET_NAME}>{_NOT_A_VARIABLE}([^<\s]{{4,}}+)</"),
    ("secret", ("value:",), rf"name: \w{{0,40}}{_SECRET_NAME}\s{{1,40}}value: [\"']?{_NOT_A_VARIABLE}([^\s\"']+)"),
)
# These all have a run of at least this many characters with no space, which most text does not.
_LONG = 16
_LONG_TOKENS = (
    ("private key", ("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("jwt", ("eyj",), _EDGE + r"eyJ[\w-]{8,1024}+\.[\w-]{2,}+(?:\.[\w-]*+){1,3}"),
    ("key", ("sk-",), _EDGE + r"sk-(?=[\w-]{0,80}?[A-Za-z0-9]{16})(?=[\w-]{0,200}?[0-9A-Z])[\w-]{20,}"),
    ("key", ("k_live_", "k_test_", "whsec_"), _EDGE + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("key", ("akia", "asia"), _EDGE + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("key", ("aiza", "gocspx-", "ya29."), _EDGE + r"(?:AIza|GOCSPX-|ya29\.)[\w-]{24,}"),
    ("key", ("sg.",), _EDGE + r"SG\.[\w-]{16,64}+\.[\w-]{16,}"),
    ("key", ("gsk_", "xai-", "pplx-", "r8_"), _EDGE + r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    ("token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _EDGE + r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("token", ("github_pat_", "glpat-", "pypi-age"), _EDGE + r"(?:github_pat_|glpat-|pypi-AgE)[\w-]{20,}"),
    ("token", ("hf_", "npm_", "_v1_", "shpat_"), _EDGE + r"(?:hf|npm|do[por]_v1|shpat)_[A-Za-z0-9]{30,}"),
    (
        "token",
        ("lsv2_", "dckr_pat_", "hvs.", "lin_api_", "ntn_", "sbp_", "tskey-", "glsa_", "atatt3"),
        _EDGE + r"(?:lsv2_|dckr_pat_|hvs\.|lin_api_|ntn_|sbp_|tskey-|glsa_|ATATT3)"
        r"(?=[\w-]{0,40}?[0-9A-Z])[\w-]{24,}+(?:=[0-9A-Z]{8})?",
    ),
    ("token", ("dapi",), _EDGE + r"dapi[0-9a-f]{32}"),
    ("token", ("sig=", "signature="), r"(?i:[?&](?:sig|x-amz-signature|x-goog-signature))=([\w%+/=-]{32,})"),
    ("token", ('"auth"', "key-data:"), r"(?:\"auth\": ?\"|client-key-data: )([A-Za-z0-9+/]{16,}=*)"),
    ("token", ("cookie:",), r"(?i:cookie:[^\n]{0,400}?(?:session|sessid|sid)(?:_?id)?)=([\w%.+/=-]{16,})"),
    ("token", ("lbk_",), _EDGE + r"lbk_[0-9a-f]{48}"),
    ("token", ("xox", "xapp-"), _EDGE + r"(?:xox[abeoprs]|xapp)-\d[\w-]{10,}"),
    ("token", (":aa",), r"(?<!\d)\d{8,10}:AA[\w-]{30,}"),
    ("token", ("hooks.slack.com",), r"hooks\.slack\.com/(?:services|workflows)/([\w/]{20,})"),
    ("token", ("/api/webhooks/",), r"/api/webhooks/\d{15,}/([\w-]{30,})"),
    ("token", ("bearer ",), r"(?i:\bbearer) ++((?=[\w.~+/-]{0,64}\d)[\w.~+/-]{16,}=*)"),
)


def clean(text: str) -> str:
    """What may be stored of a text: no secrets, nothing private, and nothing that Lorebook injected."""
    # First of all, or taking a NUL out would put together a secret that was not seen.
    text = storable(text).replace("\0", "")
    if "[lorebook:" in text:
        text = without_spans(text, markers.BRIEFING_START, markers.BRIEFING_END)
        text = without_spans(text, markers.RECALL_START, markers.RECALL_END)
    if "<private" in text.lower():
        text = _without_private(text)
    return without_secrets(text).strip()


def storable(text: str) -> str:
    """Replace lone surrogates, which cannot be written as UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def without_secrets(text: str, *, keep_lines: bool = False) -> str:
    """With `keep_lines`, a secret that spans lines leaves a mark on each, so that no line changes its number."""
    lowered = text.lower()
    has_long_run = max(map(len, text.split()), default=0) >= _LONG
    for label, words, pattern in _LONG_TOKENS + _IN_CONTEXT if has_long_run else _IN_CONTEXT:
        for word in words:
            if word in lowered:
                text = _without_shape(text, label, pattern, keep_lines)
                break
    if any(map(lowered.__contains__, assignments.TELLTALES)):
        text = assignments.redact(text)
    return text


def private_tags(text: str) -> list[tuple[int, int, bool]]:
    """Return each `<private>` tag's start, its end and whether it closes. Tags between backticks do not count."""
    return [
        (tag.start(), tag.end(), tag[0][1] == "/")
        for tag in re.finditer(r"(?i)</?private(?:\s[^<>]{0,200})?>", text)
        if not text[tag.start() - 1 : tag.start()] == "`" == text[tag.end() : tag.end() + 1]
    ]


def _without_private(text: str) -> str:
    """Drop `<private>` spans, nested ones too. One that is never closed runs to the end."""
    kept = []
    depth = position = 0
    for start, end, closing in private_tags(text):
        if depth == 0 and not closing:
            kept.append(text[position:start])
        elif depth == 1 and closing:
            position = end
        depth = max(0, depth - 1) if closing else depth + 1
    return "".join(kept) + ("" if depth else text[position:])


def _without_shape(text: str, label: str, pattern: str, keep_lines: bool) -> str:
    def replace(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        marks = "\n".join([f"[redacted {label}]"] * (1 + keep_lines * text.count("\n", start, end)))
        return f"{text[match.start() : start]}{marks}{text[end : match.end()]}"

    return re.sub(pattern, replace, text)
