"""The options that the audits of people share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from healthparity.runtime.options import Column, Columns, FilePath, Option, Source, Value, Values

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
Context = Annotated[
    FilePath | None,
    Option(
        "A TOML file that says what the model is for. With it, a model card is written too.",
        "Data",
        str | None,
        "file",
    ),
]
Positive = Annotated[
    Values,
    Option(
        "The outcome that means a case, unless it is coded 0/1, true/false or yes/no. Repeat it "
        "for several.",
        "Data",
        list[str],
    ),
]
Negative = Annotated[
    Values,
    Option(
        "An outcome or decision that is negative, where --positive leaves several. Repeat it for "
        "each.",
        "Data",
        list[str],
    ),
]
Time = Annotated[
    Column | None,
    Option(
        "A column of follow-up times. The outcome is then an event at that time, and rows that "
        "are neither --positive nor --competing are censored.",
        "Time to event",
        str | None,
        "column",
    ),
]
Horizon = Annotated[
    Annotated[float, Gt(0)] | None,
    Option(
        "The time by which the model predicts the event, in the units of --time.", "Time to event"
    ),
]
Competing = Annotated[
    Values,
    Option(
        "An outcome that rules the event out, such as death from another cause. Repeat it for "
        "several.",
        "Time to event",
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
    ]
    | None,
    Option(
        "Which gaps get a verdict, besides AUC. The default is equalized-odds and, for a risk, "
        "calibration between groups too.",
        "Verdicts",
    ),
]
Weight = Annotated[
    Column | None, Option("A column of sampling weights.", "Sampling design", str | None, "column")
]
Cluster = Annotated[
    Column | None,
    Option(
        "A column that says which rows were sampled together, such as a clinic or a patient. The "
        "default is a column such as patient_id, if its values repeat. none takes rows as "
        "independent.",
        "Sampling design",
        str | None,
        "column",
    ),
]
Strata = Annotated[
    Column | None, Option("A column of sampling strata.", "Sampling design", str | None, "column")
]
SmallestGroup = Annotated[
    Annotated[int, Ge(10)],
    Option("The fewest people of whom anything is shown. Many rules ask for 11.", "Groups"),
]
RateCriterion = Annotated[
    Literal["equalized-odds", "equal-opportunity", "demographic-parity", "predictive-parity"],
    Option("Which rates must agree between the groups.", "Verdicts"),
]
MinSensitivity = Annotated[
    Annotated[float, Gt(0), Le(1)] | None,
    Option("The least sensitivity that any group may have.", "Cut-offs"),
]
MissCost = Annotated[
    Annotated[float, Gt(0)] | None,
    Option(
        "How many false alarms a missed case is worth. Without it, balanced accuracy is the aim.",
        "Cut-offs",
    ),
]
Prevalence = Annotated[
    Values | Mapping[str, Value],
    Option(
        "The prevalence where the model will be used, as a share (0.08) or a count (16/200). "
        "OUTCOME=0.08 names the disease.",
        "Target population",
        list[str],
    ),
]
Adjust = Annotated[
    Columns,
    Option(
        "Also give each gap among people who are alike in this column. Repeat it for more.",
        "Looking further",
        list[str],
        "column",
    ),
]
Probability = Annotated[
    bool | None,
    Option("Whether the score is a risk. By default, one that lies in 0 to 1 is.", "Model"),
]
