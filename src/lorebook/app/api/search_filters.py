"""Checking and parsing the search filters as a caller gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

from lorebook import hosts
from lorebook.base.errors import InvalidInput
from lorebook.base.values.search import FILTERS, Filters

# The hosts are a layer above the filters' declarations.
CHOICES = {name: spec.choices for name, spec in FILTERS.items()} | {"host": (*hosts.NAMES, *hosts.VENDORS)}


def parse_filters(arguments: Mapping[str, Any]) -> Filters:
    """Pick the filters out of a call's arguments. An empty value means no filter."""
    parsed = {}
    for name, spec in FILTERS.items():
        if value := arguments.get(name):
            check_choice(name, value, CHOICES[name])
            parsed[name] = spec.parse(value)
    if "since" in parsed and "until" in parsed and parsed["since"] >= parsed["until"]:
        raise InvalidInput(f"{arguments['since']} is not before {arguments['until']}. Swap the two times.")
    return Filters(**parsed)


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value and choices and value not in choices:
        raise InvalidInput(f"No {name} {value!r}. Choose from: {', '.join(choices)}.")
