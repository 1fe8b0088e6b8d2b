"""What stands where a secret would, and is not one: a variable, a template's field, a mask or a path."""

import re

_PLACEHOLDER = r"""(?x)
    # A variable. Passwords begin with a dollar too, but have digits among letters of both cases.
      \\?\$ (?: [{(] | env: | (?: [A-Z0-9_]+ | [a-z0-9]*_\w* | [A-Za-z]+\d{0,2} | \w+(?:Password|Secret|Token|Key) )
                              (?: [\\,;.:)/\["'] | -> | \$ | $ ) )
    | % (?: [sqv]\b | \( | \w+%\W{0,3}$ )
    # The name of an environment variable.
    | [A-Z][A-Z0-9]* (?:_[A-Z]+)+ \W?$
    # A template's field, or our own mark.
    | [<{\[] (?: .*[>}\]]\W{0,3}$ | [A-Za-z_.-]*(?:$|[\s>}\]]) ) | .* (?: \$\{ | \{\{ | \[redacted )
    # A mask, or a value that was cut short.
    | [xX*.•…_-]+$ | (?:[A-Za-z]{1,8}[_-]){1,3} (?:x{4,}|X{4,}|\*{3,}) $ | .* (?:\.\.\.|…) | (?i:your[_\ -])
    # Where the secret is kept.
    | (?:https?|op):// | (?:~|\.\.?)/ | /(?:[a-z_.-]+|Users)(?:/|$)
    # A package's version.
    | [~^]?\d{1,3}\.\d{1,3}\.\d{1,3}$
    # A type, or a word about the secret.
    | (?i: str|string|none|null|nil|true|false|undefined|required|optional|boolean|number|bytes|secretstr|unknown
         | hidden|invalid|incorrect|missing|expired|changed|default|varchar|text|redacted|masked
         | password|pass|pwd|token ) \W?$
"""


def is_placeholder(value: str) -> bool:
    return re.match(_PLACEHOLDER, value) is not None


def mark_group(match: re.Match[str], mark: str) -> str:
    """Return the match with `mark` in place of the last group that took part, unless that is a placeholder."""
    group = match.lastindex or 0
    if is_placeholder(match[group]):
        return match[0]
    return match.string[match.start() : match.start(group)] + mark + match.string[match.end(group) : match.end()]
