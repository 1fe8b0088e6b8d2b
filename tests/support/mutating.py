"""Hypothesis strategies that damage a real sample a little, so that a parser gets far before it meets the damage."""

import json
from collections import defaultdict

from hypothesis import strategies as st

# Each stands for JSON that `json.dumps` would not write.
_LITERALS = {'"<deep>"': "[" * 300 + "]" * 300, '"<deeper>"': '{"a":' * 9000 + "1" + "}" * 9000, '"<long>"': "9" * 5000}
ODD = [
    *(None, True, False, 0, -1, 0.5, 2**63, 10**400, 1e300, float("nan"), float("inf")),
    *("", " ", "\0", "a\nb", "\ud83d", "/\udc80", "²", "..", "/", "x" * 300),
    *("user", "assistant", "<private>", "[lorebook:recall]"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00Z", 253_402_127_999_999),
    *([], [[]], [None], [{}], ["a"], {}, {"a": None}, {"type": "text"}, *map(json.loads, _LITERALS)),
]


def dumps(value):
    text = json.dumps(value)
    for stand_in, literal in _LITERALS.items():
        text = text.replace(stand_in, literal)
    return text


def _places(value, found, name=""):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        found[inner := f"{name}[]" if isinstance(key, int) else key].append((value, key))
        _places(value[key], found, inner)
    return found


@st.composite
def mutated(draw, sample, most=4):
    """A copy of some JSON with a few values dropped, swapped or made odd. Each key is as likely, however rare."""
    value, chance = json.loads(json.dumps(sample)), draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, most))):
        if not (places := list(_places(value, defaultdict(list)).values())):
            break
        alike = chance.choice(places)
        holder, key = chance.choice(alike)
        match chance.randrange(8):
            case 0:
                del holder[key]
                continue
            case 1 | 2:
                other, its_key = chance.choice(chance.choice([alike, chance.choice(places)]))
                new = other[its_key]
            case 3 if isinstance(holder[key], str):
                at = chance.randint(0, len(holder[key]))
                new = holder[key][:at] + chance.choice(["\0", "\ud83d", "\n", ":", "/"]) + holder[key][at:]
            case _:
                new = chance.choice(ODD)
        # Most rows of a transcript count for nothing, so a change is often made to all that have the key.
        for one, its_key in chance.choice([alike, [(holder, key)]]):
            one[its_key] = json.loads(json.dumps(new))
    return value


@st.composite
def torn(draw, data):
    """Bytes with a stretch cut out or overwritten."""
    chance = draw(st.randoms(use_true_random=True))
    start = chance.randint(0, len(data))
    end = chance.choice([start, start + 1, start + 1, start + 8, len(data)])
    return data[:start] + chance.choice([b"", b"\0", b"\xff", b'"', b"\n", b"[", chance.randbytes(8)]) + data[end:]
