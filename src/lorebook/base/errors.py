"""Failures, named by what the caller can do next. Each message gives the cause and the next step."""


class LorebookError(Exception):
    """The base of every failure that Lorebook expects."""


class InvalidInput(LorebookError):
    """An argument, a setting or a file has to be corrected."""


class NotFound(LorebookError):
    """What was named does not exist, or lies outside the caller's view."""


class Refused(LorebookError):
    """The request is understood, but would break a rule or needs consent."""


class NeedsConsent(Refused):
    """The request would go through once the user agrees to its `consequence`."""

    def __init__(self, consequence: str) -> None:
        super().__init__(f"{consequence} To agree, add --yes.")
        self.consequence = consequence


class Unavailable(LorebookError):
    """The disk, a database or another program failed. The same request may work later."""


class Declined(Unavailable):
    """A service will not take what it was sent, and asking again would not help."""


class Interrupted(Unavailable):
    """No answer came. The other side may have done the work all the same."""
