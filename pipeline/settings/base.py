"""What all sections of the settings share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Count = Annotated[int, BeforeValidator(_not_yes_or_no), Field(ge=1)]
Location = Annotated[Path, AfterValidator(Path.expanduser)]  # relative to the working folder
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+ -]*$", max_length=80, strip_whitespace=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
