"""Secrets that are known by their own format, such as a vendor's prefix, or by the syntax around them."""

import re
from functools import partial

from lorebook.base.redaction.placeholders import mark_group

SESSION_COOKIE = r"[^\n]{0,400}?(?i:(?:session|sessid|sid)(?:_?id)?)=([\w%.+/=-]{16,})"

# A key starts a word, or follows an escape such as \n or %20.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

# A rule has the label for its mark, its trigger words in lower case, and its pattern.
# Where the pattern has a group, only that is the secret.
_IN_CONTEXT = (
    (
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?>(?:[^-]++|-(?!----))*)-----END [A-Z ]{0,40}-----"
        # A key that was cut off has no last line, and goes as far as it looks like one.
        r"|(?>(?:(?:\\[nr]|[^A-Za-z]){1,24}?(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*))",
    ),
    (
        "token",
        ("authorization",),
        r"(?i:authorization\\?[\"']?: *+\\?[\"']?"
        r"(?:(?:basic|token|bearer|api-?key|bot) ++|(?=[\w-]{20})(?=[\w-]{0,20}\d)))"
        r"([\w.~+/-]{12,}=*)",
    ),
    ("token", ("://",), r"://([\w-]{20,256}+)@"),
    # Neither a port before a path with an @ in it, nor an image's tag before its digest.
    (
        "password",
        ("://",),
        r"://[^\s:/\[]{0,128}+:(?!\d{1,5}[/?#])([^\s\"']{1,256}?)@(?![^\s/]{0,64}@|sha\d{3}:)",
    ),
    ("password", ("machine ",), r"\bmachine \S{1,256}+\s++login \S{1,256}+\s++password (\S+)"),
    ("password", ("auth=(",), r"auth=\([\"'][^\"'\n]{1,128}+[\"'], ?[\"']([^\"'\n]+)"),
    ("password", ("密码", "パスワード"), r"(?:密码|パスワード) ?[是为は:：=] ?(?=[!-~]{0,64}\d)([!-~]{6,})"),
    (
        "password",
        ("password '", "identified by"),
        r"(?i:with password|\bidentified by|(?-i:PASSWORD)) '([^'\n]+)'",
    ),
    ("secret", ("</",), r"<\w{0,20}(?i:password|passwd|secret|token|api_?key)>([^<\s]{4,}+)</"),
)
# Each of these has a run of at least this many characters with no space, which most text does not.
_MIN_TOKEN_LENGTH = 16
_LONG_TOKENS = (
    ("private key", ("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("jwt", ("eyj",), _WORD_START + r"eyJ[\w-]{8,1024}+\.[\w-]{2,}+(?:\.[\w-]*+){1,3}"),
    ("key", ("sk-",), _WORD_START + r"sk-(?=[\w-]{0,80}?[A-Za-z0-9]{16})(?=[\w-]{0,200}?[0-9A-Z])[\w-]{20,}"),
    ("key", ("k_live_", "k_test_", "whsec_"), _WORD_START + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("key", ("akia", "asia"), _WORD_START + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("key", ("aiza", "gocspx-", "ya29."), _WORD_START + r"(?:AIza|GOCSPX-|ya29\.)[\w-]{24,}"),
    ("key", ("sg.",), _WORD_START + r"SG\.[\w-]{16,64}+\.[\w-]{16,}"),
    ("key", ("gsk_", "xai-", "pplx-", "r8_"), _WORD_START + r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    ("token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _WORD_START + r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("token", ("github_pat_", "glpat-", "pypi-age"), _WORD_START + r"(?:github_pat_|glpat-|pypi-AgE)[\w-]{20,}"),
    ("token", ("hf_", "npm_", "_v1_", "shpat_"), _WORD_START + r"(?:hf|npm|do[por]_v1|shpat)_[A-Za-z0-9]{30,}"),
    (
        "token",
        ("lsv2_", "dckr_pat_", "hvs.", "lin_api_", "ntn_", "sbp_", "tskey-", "glsa_", "atatt3"),
        _WORD_START + r"(?:lsv2_|dckr_pat_|hvs\.|lin_api_|ntn_|sbp_|tskey-|glsa_|ATATT3)"
        r"(?=[\w-]{0,40}?[0-9A-Z])[\w-]{24,}+(?:=[0-9A-Z]{8})?",
    ),
    ("token", ("dapi",), _WORD_START + r"dapi[0-9a-f]{32}"),
    ("token", ("sig=", "signature="), r"(?i:[?&](?:sig|x-amz-signature|x-goog-signature))=([\w%+/=-]{32,})"),
    ("token", ('"auth"', "key-data:"), r"(?:\"auth\": ?\"|client-key-data: )([A-Za-z0-9+/]{16,}=*)"),
    ("token", ("cookie:",), rf"(?i:cookie):{SESSION_COOKIE}"),
    ("token", ("lbk_",), _WORD_START + r"lbk_[0-9a-f]{48}"),
    ("token", ("xox", "xapp-"), _WORD_START + r"(?:xox[abeoprs]|xapp)-\d[\w-]{10,}"),
    ("token", (":aa",), r"(?<!\d)\d{8,10}:AA[\w-]{30,}"),
    ("token", ("hooks.slack.com",), r"hooks\.slack\.com/(?:services|workflows)/([\w/]{20,})"),
    ("token", ("/api/webhooks/",), r"/api/webhooks/\d{15,}/([\w-]{30,})"),
    ("token", ("bearer ",), r"(?i:\bbearer) ++((?=[\w.~+/-]{0,64}\d)[\w.~+/-]{16,}=*)"),
)


def redact(text: str, *, keep_lines: bool) -> str:
    lowered = text.lower()
    has_long_run = max(map(len, text.split()), default=0) >= _MIN_TOKEN_LENGTH
    for label, triggers, pattern in _LONG_TOKENS + _IN_CONTEXT if has_long_run else _IN_CONTEXT:
        for trigger in triggers:
            if trigger in lowered:
                text = re.sub(pattern, partial(_marked, f"[redacted {label}]", keep_lines), text)
                break
    return text


def _marked(mark: str, keep_lines: bool, match: re.Match[str]) -> str:
    if match.lastindex:
        return mark_group(match, mark)
    return "\n".join([mark] * (1 + keep_lines * match[0].count("\n")))
