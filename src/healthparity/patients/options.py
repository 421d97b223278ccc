"""The options that the audits of people share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from healthparity.runtime.options import Column, Columns, Option, Source, Values

Data = Annotated[
    Source | None,
    Option(
        "A table with one row a person: CSV, Parquet, Excel, SPSS, Stata or SAS. - is "
        "standard input.",
        "Data",
        str,
        "file",
    ),
]
Outcome = Annotated[Column, Option("The column of true results.", "Data", str, "column")]
Positive = Annotated[
    Values,
    Option(
        "The outcome that means a case, unless it is coded 0/1, true/false or yes/no. Repeat it "
        "for several.",
        "Data",
        list[str],
    ),
]
Score = Annotated[
    Columns,
    Option("A column of scores. Repeat it to compare models.", "Model", list[str], "column"),
]
Threshold = Annotated[
    float | Sequence[float],
    Option(
        "Scores at or above this are positive. Give one for all scores, or one for each.",
        "Model",
        list[float],
    ),
]
Prediction = Annotated[
    Columns,
    Option(
        "A column of ready decisions. Repeat it to compare models.", "Model", list[str], "column"
    ),
]
PredictedPositive = Annotated[
    Values,
    Option(
        "The decision that means positive, if decisions are coded neither plainly nor like the "
        "outcome.",
        "Model",
        list[str],
    ),
]
LowerIsPositive = Annotated[
    bool,
    Option("Low scores mean a case, so those at or below the threshold are positive.", "Model"),
]
Criterion = Annotated[
    Literal[
        "equalized-odds",
        "equal-opportunity",
        "demographic-parity",
        "predictive-parity",
        "calibration",
    ],
    Option("Which gaps get a verdict, besides AUC.", "Verdicts"),
]
Weight = Annotated[
    Column | None, Option("A column of sampling weights.", "Sampling design", str | None, "column")
]
Cluster = Annotated[
    Column | None,
    Option(
        "A column that says which rows were sampled together, such as a clinic or a patient.",
        "Sampling design",
        str | None,
        "column",
    ),
]
Strata = Annotated[
    Column | None, Option("A column of sampling strata.", "Sampling design", str | None, "column")
]
