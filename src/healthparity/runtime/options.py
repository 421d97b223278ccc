"""The options that several commands share.

An option is declared once, as an `Annotated` type. That declaration serves the Python keyword,
the flag, the help text and `settings.toml`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, Literal, Protocol, TypeAlias

from annotated_types import Ge, Gt, Lt


@dataclass(frozen=True)
class Option:
    """What a parameter of a command declares about its help, its flag and how it is recorded."""

    help: str
    section: str = "Options"
    # The type of the flag, where Python takes more than a flag can say.
    flag: Any = None
    # Files and columns can also be given as objects, which settings cannot record.
    # An option that takes only an object has no flag.
    takes: Literal["value", "file", "column", "object"] = "value"
    # Whether settings record a single value as itself, though the flag can be repeated.
    usually_one: bool = False


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any:
        """Names in pandas and polars, but arrays in Arrow."""


class Array(Protocol):
    """A list, a NumPy array, or a pandas, polars or Arrow column."""

    def __len__(self) -> int: ...


FilePath: TypeAlias = str | PathLike[str]
Source: TypeAlias = FilePath | Frame | Mapping[str, Array]
Sources: TypeAlias = Source | Sequence[Source]
Column: TypeAlias = str | Array
Columns: TypeAlias = Column | Sequence[Column] | Mapping[str, Array]
Value: TypeAlias = str | float | bool
Values: TypeAlias = Value | Sequence[Value]

Group = Annotated[
    Columns,
    Option(
        "A column to compare by. sex+ses is an intersection; age:40,65 cuts a number at those "
        "points, and income:q4 into quartiles. gene:exact keeps letter case, and race finds "
        "REDCap's race___1, race___2 and so on. Repeat it for more.",
        "Groups",
        list[str],
        "column",
    ),
]
Reference = Annotated[
    Sequence[str] | Mapping[str, Value],
    Option(
        "ATTRIBUTE=VALUE, the group that the others are compared with. The default is the "
        "largest, or Q1 among quantiles.",
        "Groups",
        list[str],
    ),
]
Margin = Annotated[
    Annotated[float, Gt(0), Lt(1)] | None,
    Option(
        "The largest tolerable difference in a rate or in AUC. The default, 0.05, is 5 points.",
        "Verdicts",
    ),
]
RatioMargin = Annotated[
    Annotated[float, Gt(0)] | None,
    Option("The largest tolerable ratio. The default, 1.25, allows 0.8 to 1.25.", "Verdicts"),
]
Floor = Annotated[
    str | Sequence[str] | Mapping[str, float],
    Option(
        "METRIC=VALUE that each group must reach, as in sensitivity=0.9. For an error, it is the "
        "most allowed. Repeat it for more.",
        "Verdicts",
        list[str],
    ),
]
By = Annotated[
    Column | None,
    Option(
        "Compare the groups within each level of this column, such as a site or a quarter.",
        "Groups",
        str | None,
        "column",
    ),
]
Require = Annotated[
    Literal["within", "no-excess"] | None,
    Option(
        "Exit with 1 unless every judged gap is within the margin (within), or none is shown to "
        "be beyond it (no-excess).",
        "Verdicts",
    ),
]
Sheet = Annotated[str | None, Option("The sheet of an Excel workbook.", "Reading files")]
Missing = Annotated[
    Values,
    Option(
        "A code that means missing, such as -9, or COLUMN=CODE for one column. Repeat it for more.",
        "Reading files",
        list[str],
    ),
]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    Option("The decimal mark, for numbers such as 1,234 that leave it open.", "Reading files"),
]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None,
    Option("The order in dates such as 03/04/2020 that leave it open.", "Reading files"),
]
Out = Annotated[
    FilePath | None,
    Option("The folder for the report, the tables and the settings.", "Running", str | None),
]
Seed = Annotated[Annotated[int, Ge(0)], Option("The seed of every random draw.", "Running")]
Jobs = Annotated[
    Annotated[int, Ge(1)] | None,
    Option("How many cores to use for fitting. The default is all.", "Running"),
]
Scheduler = Annotated[
    str | None,
    Option("The address of a Dask scheduler, on which to run your own code.", "Running"),
]
Figures = Annotated[
    Literal["svg", "png", "pdf"] | None,
    Option("Also write each chart as a file of this kind, in the --out folder.", "Running"),
]


def flag_name(option: str) -> str:
    """The keyword `train_days` as it is typed on the command line: `--train-days`."""
    return "--" + option.replace("_", "-")


def listed(repeated: Any) -> list[Any]:
    """A repeated option inside a command, where one value has already become a list of one."""
    return list(repeated)
