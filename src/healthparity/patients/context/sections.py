"""The tables of a context file that describe the features, the outcomes and the form."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from healthparity.patients.context.words import WORDS
from healthparity.patients.saved import Part

Text = Annotated[str, Field(pattern=r"\S")]
_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ks", "prs", "ps", "sd", "ug", "ur", "yi"}


class Conversion(Part):
    """From another unit to the model's: multiply by `times`, and then add `plus`."""

    times: float = Field(gt=0)
    plus: float = 0


def _factor(given: Any) -> Any:
    return given if isinstance(given, dict | Conversion) else {"times": given}


class FeatureText(Part):
    """`[features.COLUMN]`."""

    question: Text | None = None
    unit: Text | None = None
    other_units: dict[Text, Annotated[Conversion, BeforeValidator(_factor)]] = {}  # noqa: RUF012
    range: tuple[float, float] | None = None
    answers: dict[str, Text] = {}  # noqa: RUF012
    optional: bool = False

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must go from low to high")
        if self.other_units and (self.unit is None or self.unit in self.other_units):
            raise ValueError("other_units needs unit, which is that of the data and not among them")
        return self


class OutcomeText(Part):
    """`[outcomes.COLUMN]`: its name, and what to do after each decision."""

    name: Text | None = None
    if_positive: Text | None = None
    if_negative: Text | None = None


class FormText(Part):
    """`[form]`. `words` are those that replace the form's own."""

    language: str = Field(
        default="en", pattern=r"^[a-z]{2,3}(-[A-Z][a-z]{3})?(-([A-Z]{2}|[0-9]{3}))?$"
    )
    direction: Literal["ltr", "rtl"] | None = None
    words: dict[str, Text] = {}  # noqa: RUF012

    @property
    def runs(self) -> str:
        """The direction that was given, or else that of the language's usual script."""
        language, *rest = self.language.split("-")
        turned = "Arab" in rest or (language in _RIGHT_TO_LEFT and not {"Latn", "Deva"} & {*rest})
        return self.direction or ("rtl" if turned else "ltr")

    def untranslated(self) -> list[str]:
        """The words that a form in another language would show in English."""
        english = self.language.split("-")[0] == "en"
        return [] if english else [key for key in WORDS if key not in self.words]
