"""Reading a shell command: whether it does anything, what its output may hold, and what is stored of it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lorebook.base import limits
from lorebook.base.redaction import clean
from lorebook.hosts.activity.shell_syntax import WORD, SimpleCommand, simple_commands, without_here_documents

CUT = " [cut]"
_LEFT_OUT = "[text left out]"

# Commands that only read, as patterns for the start of `invocation()`. These print text that was there before:
_PRINTS_STORED_TEXT = (
    r"(?:[bz]?cat|bat|tac|nl|head|tail|less|more|[efz]?grep|rg|ag|ack|g?sed|g?awk|jq|yq|cut|sort|uniq|tr|column|fold"
    r"|paste|comm|diff|od|xxd|hexdump|strings|base64|printenv|journalctl|(?i:get-content|select-string)"
    r"|git (?:diff|log|show|blame|grep|cat-file|reflog(?! expire| delete)|stash show)"
    r"|gh (?:\w+ (?:view|diff|checks)|api)|(?:docker|docker compose|podman|kubectl) logs|go doc"
    r"|lorebook (?:search|recall|context|log|get|timeline|actions|brief|sessions|why|trace))(?: |$)"
)
# And these print names and facts, or nothing:
_PRINTS_FACTS = (
    r"(?:cd|pushd|popd|pwd|ls|tree|find|fd|stat|file|wc|du|df|cmp|which|type|command -[vV]|basename|dirname|realpath"
    r"|readlink|echo|printf|true|false|exit|test|\[\[?|:|for \w+ in|read|sleep|whoami|id|uname|ps|pgrep|lsof"
    r"|(?:sha\d*|md5)sum|(?i:get-childitem|get-location|select-object|test-path)|go (?:env|version)"
    r"|git (?:status|shortlog|describe|rev-parse|rev-list|merge-base|ls-files|ls-tree|ls-remote|show-ref|for-each-ref"
    r"|check-ignore|(?:stash|worktree) list|config (?:--\w+ )?(?:--get[\w-]*|--list|-l)|remote(?: -v$|$| show| get-url)"
    r"|(?:branch|tag)(?: -[arv]+| --(?:all|show-current|sort=\S+))*(?:$| -l| --(?:list|contains|(?:no-)?merged)))"
    r"|gh (?:\w+ (?:list|status)|search)|date(?= \+|$))(?: |$)"
)
# These print a web page or memory, in which any line may look like an error. Another program may start them.
_FETCHES = (
    r"(?:\S*/)?(?i:curl|wget|invoke-webrequest|invoke-restmethod|iwr|irm)(?:\.exe)? "
    r"|(?!git |gh )(?s:.*)\s(?:curl|wget) (?:-|[^\s:/]{0,200}[:/])"
    r"|(?:\S*/|uvx |.* (?:run|-m) )?lorebook(?:\.exe)? (?!(?:init|install|uninstall|config|backup|index|serve)\b)"
)
_SAVES_PAGE = r"curl(?: .*)? (?:-[a-zA-Z]{0,8}O|--remote-name|(?:-[a-zA-Z]{0,8}o|--output) (?!-|/dev/std))"
# The arguments with which one of them writes, runs or signals something after all.
_ACTS_AFTER_ALL = (
    r"(?s)(?:g?sed|yq)\b.* (?:-[a-zA-Z]{0,4}i|--in-?place)"
    r"|g?sed\b.*[\s;{/\d$](?:[gp]?[wW] +\S|e(?: |$))"
    r"|g?awk\b.*(?:system ?\(|inplace|getline|print[^;}]{0,200}[>|]| -f )"
    r"|find .*-(?:delete|fprint|fls|(?:exec|ok)(?:dir)? (?!(?:cat|grep|head|ls|stat|wc) ))"
    r"|fd\b.* (?:-[xX]|--exec)|rg .*--pre[ =]|(?:sort|tree|base64)\b.* -[a-z]{0,4}o|(?:git|sort) .*--output"
    r"|(?:uniq|xxd)(?: -\S++)* [^-\d]\S*+ [^-]|go env -[wu]|journalctl .*--(?:vacuum|rotate)"
    r"|gh api.* (?:-[XfF]|--(?:method|field|raw-field|input))|exit [1-9]"
)
_EDITS_IN_PLACE = r"(?s)(?:tee|cp|patch) |(?:g?sed|perl|yq)\b.* (?:-[a-zA-Z]{0,4}i|--in-?place)"


def only_looks(command: str) -> bool:
    """Whether every part merely reads. What cannot be understood is taken to do something."""
    return len(command) <= limits.SCANNED_OUTPUT_CHARACTERS and all(map(is_looking, parts(command)))


def is_looking(part: SimpleCommand) -> bool:
    text = invocation(part)
    reads = not text or re.match(_PRINTS_STORED_TEXT, text) or re.match(_PRINTS_FACTS, text)
    return bool(reads) and part.is_understood and not part.written and not re.match(_ACTS_AFTER_ALL, text)


def writes_to(command: str, path: str) -> bool:
    """Whether a command redirects into a file, or has it edited in place. The command may run in any folder."""

    def is_it(word: str) -> bool:
        word = word.removeprefix("./")
        return f"/{path}".endswith(f"/{word}") or word.endswith(f"/{path}")

    in_place = (part.words[1:] for part in parts(command) if re.match(_EDITS_IN_PLACE, invocation(part)))
    return any(is_it(word) for words in (*(part.written for part in parts(command)), *in_place) for word in words)


def prints_stored_text(command: str) -> bool:
    """Whether the output may hold a file, a diff or an old log. A log that the command itself wrote does not count."""
    if prints_page_or_memory(command):
        return True
    logs = {file for part in parts(command) if not re.match("echo|printf|cat", part.program) for file in part.written}
    for part in parts(command):
        if part.is_filter or part.written or not logs.isdisjoint(part.words):
            continue
        if re.match(_PRINTS_STORED_TEXT, invocation(part)):
            return True
        # Through another program, as in `ssh host cat file` or `python -c "print(open(...).read())"`.
        if part.program not in ("git", "gh") and re.search(r" cat |\bopen\(|read_text|readFile", invocation(part)):
            return True
    return False


def prints_page_or_memory(command: str) -> bool:
    """A page that `curl` saves counts only if the command also prints a file."""
    fetches = [part for part in parts(command) if re.match(_FETCHES, invocation(part))]
    return bool(fetches) and (
        not all(re.match(_SAVES_PAGE, invocation(part)) for part in fetches)
        or any(not part.is_filter and re.match(_PRINTS_STORED_TEXT, invocation(part)) for part in parts(command))
    )


@lru_cache(maxsize=1)
def parts(command: str) -> list[SimpleCommand]:
    """The simple commands, with those in substitutions and in `sh -c`. Each command is asked about several times."""
    return list(_nested_commands(without_here_documents(command[: limits.SCANNED_OUTPUT_CHARACTERS]), depth=2))


def invocation(part: SimpleCommand) -> str:
    """The words as one text, without the options that Git takes before its subcommand."""
    start = 1
    while part.program == "git" and start < len(part.words) and part.words[start].startswith("-"):
        start += 2 if part.words[start] in ("-C", "-c") else 1
    return " ".join([part.program, *part.words[start:]])


def as_stored(command: str) -> str:
    """Redacted, and without the text that it would put into a file."""
    script = without_here_documents(command[: limits.SCANNED_OUTPUT_CHARACTERS])
    if len(command) > limits.SCANNED_OUTPUT_CHARACTERS:
        # Half a secret would not be recognised.
        script = script[: max(map(script.rfind, " \n")) + 1].rstrip() + CUT
    script = clean(_without_written_text(script))
    if len(script) > limits.ARGUMENT_CHARACTERS or "\n" in script:
        script = re.sub(WORD, _shortened_argument, script)
    return shortened(script, limits.COMMAND_CHARACTERS)


def shortened(text: str, limit: int) -> str:
    """`text` must have been redacted."""
    return text if len(text) <= limit else text[: limit - len(CUT)] + CUT


def _nested_commands(script: str, depth: int) -> Iterator[SimpleCommand]:
    for part in simple_commands(script):
        scripts = part.substitutions
        if depth and len(part.words) == 3 and re.match(r"(?:ba|z|da)?sh -l?c ", invocation(part)):
            scripts, part.words = [*scripts, part.words[2]], []
        part.is_understood &= bool(depth or not scripts)
        yield part
        for inner in scripts if depth else ():
            yield from _nested_commands(inner, depth - 1)


def _without_written_text(script: str) -> str:
    if not ("echo" in script or "printf" in script or "<<<" in script):
        return script
    kept, position = list[str](), 0
    for start, end in sorted(_written_spans(script, depth=1)):
        kept += script[position:start], _LEFT_OUT
        position = max(position, end)
    return "".join(kept) + script[position:]


def _written_spans(script: str, depth: int) -> Iterator[tuple[int, int]]:
    reaches_file = is_in_written_group = False
    for part in reversed(list(simple_commands(script))):
        reaches_file = bool(part.written) or part.program == "tee" or (part.is_piped and reaches_file)
        # The redirection in `{ echo a; echo b; } > file` has no program, and is taken to hold for all before it.
        is_in_written_group |= reaches_file and not part.program
        if reaches_file or is_in_written_group:
            yield from part.here_string_spans
            if part.program in ("echo", "printf") and part.argument_spans:
                yield part.argument_spans[0][0], part.argument_spans[-1][1]
                continue
        # A quoted argument may be a script, as for `sh -c` or `ssh`.
        for start, end in part.argument_spans if depth else ():
            if script[start] in "'\"":
                inner = _written_spans(script[start + 1 : end - 1], depth - 1)
                yield from ((start + 1 + first, start + 1 + last) for first, last in inner)


def _shortened_argument(match: re.Match[str]) -> str:
    """A long argument is a script, a message or a file's contents. Its start says which."""
    word = match[0]
    if len(word) <= limits.ARGUMENT_CHARACTERS and (word.count("\n") < 2 or word.startswith('"$(cat <<')):
        return word
    start = (word[0] + word[1:].lstrip()).partition("\n")[0]
    return start[: limits.ARGUMENT_CHARACTERS // 4] + CUT + (word[-1] if word[-1] in "'\"" else "")
