"""What a line of output says about failure, in the words of the common toolchains.

Each pattern matches from the start of a line, so that a line of a diff, of `grep -n` or of source code does not.
"""

import re
from functools import cache
from typing import Literal, cast

LineKind = Literal["test", "diagnostic", "summary", "passed", "error", "detail"]

_PLACE = r"(?:[A-Z]:)?[^\s:(]++"
_PATTERNS: dict[LineKind, tuple[str, ...]] = {
    # The name of a test that failed.
    "test": (
        r"\s*+--- FAIL: \S",  # Go
        r"(?:FAILED|ERROR) [^\s:]++(?<=\.py)|[^\s:]++::\S++ (?:FAILED|ERROR)\b",  # pytest
        r"(?:FAIL|ERROR): \w++ \([\w.]++\)",  # unittest
        r"\(fail\) |\s*+[✕✗] .*\d ?m?s[)\]]$| {2}● (?!Console)\S| ?FAIL ++\S.* > ",  # Bun, Jest, Vitest
        r"\s*+not ok \d++ (?!.*# (?i:todo|skip))|rspec \./",  # TAP, RSpec
        r"test \S++ \.\.\. FAILED|\s*+FAIL \[ *+[\d.]++s\]",  # cargo, nextest
        r"\[ERROR\] .*<<< (?:FAILURE|ERROR)!$|\S++ > .* FAILED$",  # Maven, Gradle
        r" {2}Failed \S++ \[|\[  FAILED  \] \w++\.",  # .NET, GoogleTest
    ),
    # A tool's own account of what is wrong.
    "diagnostic": (
        rf"{_PLACE}(?::\d++(?::\d++)?:?|\(\d++,\d++\):) (?:- )?(?:fatal )?error\b",  # C, Java, tsc, mypy
        rf"(?:vet: )?{_PLACE}(?<=\.go):\d++:\d++: \S|panic: |fatal error: |WARNING: DATA RACE",  # Go
        rf"{_PLACE}:\d++:\d++: [A-Z]++\d++ |E {{3,}}+\w",  # Ruff, flake8, pytest
        r"error(?:\[E\d++\]| TS\d++): |\s++\d++:\d++ ++error |e: \S+\.kts?:",  # rustc, tsc, ESLint, Kotlin
        rf"\[ERROR\] (?:{_PLACE}:\[\d| ++\w++\.\w++:\d|Failed to execute goal)",  # Maven
        r"fatal: |CONFLICT \(| ! \[(?:remote )?rejected\]",  # Git
        r"npm (?:ERR!|error) (?!A complete log|errno|path|command|cwd|$)| ?ERR_PNPM_",
        r"(?:\S*sh|\(eval\)):.*(?i:not found|no such file|permission denied|no matches found|(?:syntax|parse) error)",
        r"g?make(?:\[\d++\])?: \*\*\* No rule|Segmentation fault|FAILED: (?:\S++ ){3}",
    ),
    # That something failed, but not what.
    "summary": (
        r" ?FAIL(?:\s++\S|$)|FAILED(?:$|:| \()|FAILURE: |(?:\[\w++\] )?BUILD FAIL",
        r"test result: FAILED|> Task \S++ FAILED",
        r"[=\s]*+(?:(?:Tests?|Test Suites|Test Files):? ++)?(?:\d++ \w++, )*[1-9]\d*+ (?:fail(?:ed|ing)?|errors?)"
        r"(?:$|,| in | \| | \(| generated)",
        r"Found [1-9]\d*+ errors?(?!.* 0 remaining)|✖ \d++ problems? \([1-9]|[1-9]\d*+ issues:$",
        r"g?make(?:\[\d++\])?: \*\*\* |exit status [1-9]\d*+$",
        r"error: (?:script .* exited with|could not compile|test failed)",
        r"error Command failed| ?ELIFECYCLE|husky - .* failed",
    ),
    "passed": (
        r"ok\s++\S++\s++[\d(]|PASS\b|\s*+--- PASS|OK(?:$| \()|test result: ok|(?:\[INFO\] )?BUILD SUCCESS|\(pass\) ",
        r"[=\s]*+(?:Tests:? ++)?(?:\d++ \w++, )*(?:\d++ pass(?:ed|ing)?|0 fail(?:ed)?)\b",
    ),
    # An error that a passing test may log too.
    "error": (
        r"(?:Uncaught |Caused by: |Exception in thread \S++ )?[\w.$]*(?:Error|Exception)(?: \[\w++\])?(?:: |$)",
        r"(?:error|ERROR|FATAL|remote: (?:error|fatal)): |thread '.*panicked at|curl: \(\d",
        r"[a-z][\w-]*+: .*(?:No such file or directory|Permission denied|Operation not permitted)$",
    ),
    # What explains a failure, but does not show that there is one.
    "detail": (
        r"\s++\w++\.go:\d++: \S|\s++Error: ++\S|\s++(?:expected|actual) *+: ",  # Go, testify
        r"\s*+(?:Expected|Received)(?: \w++)?: |\s++[\w.]*(?:Error|Exception)(?:: | at )|\s++expect\(received\)",
        r"assertion .*failed|\s++(?:left|right): | ++--> \S+:\d|[A-Z]++\d{3,4} \S",  # Rust, Ruff
        r"\s*+[×✖✘] (?!Some \w++ were emitted)|(?: at )?\S++ (?:lint/|assist/|format ━|parse ━)",  # Biome and others
    ),
}

SOUNDS_LIKE_AN_ERROR = (
    r"(?i)\b(?:error|fail(?:ed|ure)|fatal|cannot|can't|could not|unable to|denied|refused|not permitted|not found"
    r"|no such|unknown|unrecognized|invalid|illegal|timed out|already exists)\b"
)
"""To be searched for, in a failure that has none of the above."""


def kind_of(line: str) -> LineKind | None:
    """The time that this takes can grow with the square of the line's length, so pass only its start."""
    match = _pattern().match(line)
    return cast(LineKind, match.lastgroup) if match else None


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in _PATTERNS.items()))
