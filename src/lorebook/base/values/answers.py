"""What services and the hosts' headless commands share as language models."""

from typing import NamedTuple


class Answer(NamedTuple):
    """`tokens` counts the input and the output, or is 0 if the model does not say."""

    text: str
    tokens: tuple[int, int] = (0, 0)


def with_schema(instructions: str, schema: str) -> str:
    """Instructions for a model that has no other way to be given a schema."""
    return f"{instructions}\n\nAnswer with JSON alone, of this schema: {schema}"
