"""The schemas of records and reviews. They are read from other people's files, so every field is validated."""

from datetime import UTC, datetime
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.base.redaction import clean

RecordType = Literal["decision", "failure", "discovery", "solution", "handoff", "digest", "fact"]
Rating = Literal["helpful", "not_helpful", "stale", "wrong"]
TYPES: tuple[RecordType, ...] = get_args(RecordType)
RATINGS: tuple[Rating, ...] = get_args(Rating)

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-z]{12}$")]
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,63}$")]
Moment = Annotated[AwareDatetime, Field(gt=datetime(1970, 1, 2, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
_ON_ONE_LINE = AfterValidator(lambda text: clean(" ".join(text.split())))
Line = Annotated[str, StringConstraints(max_length=limits.TEAM_LINE_CHARACTERS), _ON_ONE_LINE]


class _SharedModel(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Id


class Record(_SharedModel):
    type: RecordType
    author: Name
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5
    valid_from: Moment
    valid_until: Moment | None = None
    citations: Annotated[list[Line], Field(max_length=limits.TEAM_CITATIONS)] = []
    supersedes: Id | None = None
    text: Annotated[str, AfterValidator(clean), StringConstraints(min_length=1, max_length=limits.ENTRY_CHARACTERS)]


class Review(_SharedModel):
    record: Id
    verdict: Literal["activate", "reject", "helpful", "not_helpful", "stale", "wrong"]
    by: Name
    time: Moment
    text: Line = ""


Shared = Record | Review


def validate(fields: object, where: str) -> Shared:
    try:
        return (Review if isinstance(fields, dict) and "verdict" in fields else Record).model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"{where}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. Correct that.") from None
