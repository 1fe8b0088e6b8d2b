"""Secrets that are known by their place in a shell command: after a program's short flag, or on its standard input.

Long flags, headers and environment variables name their secret, and are left to `assignments`.
"""

import re
from functools import partial

from lorebook.base.redaction.formats import SESSION_COOKIE
from lorebook.base.redaction.placeholders import mark_group

_ARGUMENT = r"""(?:\\?"([^"\n]{1,4096}?)\\?"|'([^'\n]{1,4096}+)'|(?![-<>|\\])([^\s"'`|]{1,4096}+))"""
# The rest of one command, with its continuation lines.
_ARGUMENTS = r"""(?>(?:\\\r?\n|"[^"\n]*+"|'[^'\n]*+'|(?![;&|]{1,2}\s)[^\n`])*)"""
_AFTER_USER = r"""(?!\d+:\d+\b)(?:"[^\s:"]*:([^"\n]+)"|'[^\s:']*:([^'\n]+)'|[\w.@$-]*:([^\s"'`]+))"""
# Where "mysql" is a container or a folder, a -p belongs to docker or to find.
_OTHER_P_FLAG = r"(?:[\d.]+:)+\d+\b|(?:rint[0f]?|rune|ath|erm)\b"

# Trigger words, the program, and the pattern of its secret argument.
_SECRET_ARGUMENTS = (
    (("curl",), r"curl", rf"\s(?:-[A-Za-z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_AFTER_USER}"),
    (("curl",), r"curl", rf"\s(?:-b|--cookie) {SESSION_COOKIE}"),
    (("mysql", "mariadb"), r"(?:mysql|mariadb)[a-z-]{0,8}", rf"\s-p(?!{_OTHER_P_FLAG}){_ARGUMENT}"),
    (("sshpass",), r"sshpass", rf"^sshpass\s+-p ?{_ARGUMENT}"),
    ((" login",), r"(?:docker|podman|buildah|skopeo|oras|registry|az|oc|cf) login", rf"\s-p[ =]{_ARGUMENT}"),
    (("mongo",), r"mongo(?:sh|dump|restore|export|import)?", rf"\s-p (?!{_OTHER_P_FLAG}){_ARGUMENT}"),
    (("redis-cli",), r"redis-cli", rf"\s(?:-a|--pass) {_ARGUMENT}"),
    (("sqlcmd", "zip -"), r"sqlcmd|zip|unzip", rf"\s-P ?{_ARGUMENT}"),
    (("ldap",), r"ldap(?:search|add|modify|delete|whoami)", rf"\s-w {_ARGUMENT}"),
    (("openssl",), r"openssl", rf"\s(?:-pass(?:in|out|word)? [\"']?pass:|-k ){_ARGUMENT}"),
    (("keytool",), r"keytool", rf"\s-(?:src|dest)?(?:store|key)pass {_ARGUMENT}"),
    (("ssh-keygen",), r"ssh-keygen", rf"\s-[NP] {_ARGUMENT}"),
    ((" secret ",), r"create secret", rf"\s--from-literal[= ](?:[\w.-]+={_ARGUMENT}|[\"'][\w.-]+=([^\"'\n]+))"),
    ((" secret ",), r"secret set", rf"\s(?:-b|--body|--value)[= ]{_ARGUMENT}"),
)

# What shows that a command reads a secret from its standard input.
_READS_SECRET = (
    r"(?:--(?:password|token)-stdin|--with-(?:token|api-key)|--passphrase-fd[ =]0|\bsudo -k?S|\bchpasswd|\bkinit"
    r"|\bpasswd --stdin|\bsecrets? (?:set|put|create)|\bvault login)\b"
)
_HERE_STRING = rf"{_READS_SECRET}[^\n|;&<]{{0,200}}+<<< ?{_ARGUMENT}"
_PRINTS = r"""\b(?:echo(?: -n)?|printf(?: ["']?%s(?:\\n)?["']?)?)"""
_PIPED = rf"{_PRINTS} {_ARGUMENT}(?= ?\|[^\n|;&]{{0,200}}?{_READS_SECRET})"

_mark_argument = partial(mark_group, mark="[redacted password]")


def redact(text: str) -> str:
    if " -" in text:
        for triggers, program, argument in _SECRET_ARGUMENTS:
            for trigger in triggers:
                if trigger in text:
                    text = re.sub(rf"\b(?:{program})(?= ){_ARGUMENTS}", partial(_redact_command, argument), text)
                    break
    if "<<<" in text:
        text = re.sub(_HERE_STRING, _mark_argument, text)
    if "|" in text and ("echo " in text or "printf " in text):
        text = re.sub(_PIPED, _mark_argument, text)
    return text


def _redact_command(argument: str, command: re.Match[str]) -> str:
    return re.sub(argument, _mark_argument, command[0])
