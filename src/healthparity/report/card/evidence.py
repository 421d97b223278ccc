"""What a run shows for each item of the guidelines, and what that leaves to its author."""

from dataclasses import dataclass

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.result import Result
from healthparity.patients.context.file import UNANSWERED
from healthparity.report.card.page import compares_groups, kind_of_model
from healthparity.runtime.errors import listing


@dataclass(frozen=True)
class Evidence:
    """`lacking` is empty if the run answers the item."""

    shown: str
    lacking: str = ""


class Facts:
    """What a result holds, in the terms that both guidelines ask about."""

    def __init__(self, result: Result) -> None:
        self.result, self.tables = result, result.tables
        self.developed, self.grouped = result.kind == "study", compares_groups(result)
        rows = self.tables["context"].select("key", "answer").rows()
        self.answers = {key: answer for key, answer in rows if answer != UNANSWERED}
        attributes = self.tables["metrics"].filter(pl.col("attribute") != OVERALL)["attribute"]
        self.attributes = listing(attributes.unique(maintain_order=True))

    def said(self, *keys: str) -> str:
        """The context's answers."""
        texts = (self.answers[key] for key in keys if key in self.answers)
        return " ".join(f"{text}." if text[-1].isalnum() else text for text in texts)

    def about(self, *keys: str) -> str:
        """Facts about the run."""
        about = self.result.about
        return " ".join(f"{key}: {about[key]}." for key in keys if key in about)

    def see(self, *names: str) -> str:
        """The tables that the run made, of these."""
        made = [f"tables/{name}.csv" for name in names if len(self.tables.get(name, ()))]
        return f"See {listing(made)}." if made else ""

    def fairness(self) -> str:
        """How groups were compared, if they were."""
        how = self.about("Criterion", "Margin")
        return f"Groups were compared by {self.attributes}. {how}" if self.grouped else ""


def tripod_evidence(facts: Facts) -> dict[str, Evidence]:
    """By item. One that is absent, or has nothing shown, is all the author's."""
    said, about, see, result = facts.said, facts.about, facts.see, facts.result
    centres = "site" in result.record.settings
    sites = about("Validation") if centres else about("Compared within")
    unsure = "" if centres else "Whether those levels are the centres."
    by_group = "" if facts.grouped else "Performance in key groups: add --group."
    items = {
        "1": Evidence(result.title, "The population, and whether the model is new."),
        "3a": Evidence(said("question", "stakes"), "The reasons, and the models that exist."),
        "3b": Evidence(said("question", "setting", "who_acts"), "The patients whom it is for."),
        "4": Evidence(
            "A model is developed and tested." if facts.developed else "A model is evaluated.",
            "The aims.",
        ),
        "5a": Evidence(about("Data", "Sampling"), "The source, why it was chosen, and its reach."),
        "7": Evidence(
            f"The card lists what was assumed in reading the table. {see('checks', 'excluded')}",
            "What was done to the data before that.",
        ),
        "10": Evidence(see("sample", "gaps"), "How the size was settled, and why it is enough."),
        "11": Evidence(
            f"Rows that were left out are counted by reason. {see('excluded', 'sample_features')}",
            "Why values were missing, and anyone left out before this table was made.",
        ),
        "12d": Evidence(sites, unsure),
        "12e": Evidence("The report defines each measure.", "Why these suit the decision."),
        "14": Evidence(facts.fairness(), "Why these groups, this criterion and this margin."),
        "18f": Evidence(
            "settings.toml repeats this run.", "Where that, and the code before it, can be had."
        ),
        "20a": Evidence(see("sample", "excluded"), "The flow before this table, and follow-up."),
        "20b": Evidence(
            see("sample", "sample_features"),
            f"{'Dates' if facts.developed else 'Predictors, dates'}, treatments and follow-up.",
        ),
        "21": Evidence(see("sample", "training", "metrics")),
        "23a": Evidence(see("metrics"), by_group),
        "23b": Evidence(sites and see("metrics", "gaps"), unsure),
        "25": Evidence(result.summary, "What that means for care, beside earlier studies."),
        "26": Evidence("The card lists those that the run found.", "Those of the study's design."),
    }
    return items | (_of_development(facts) if facts.developed else _of_evaluation(facts))


def _of_development(facts: Facts) -> dict[str, Evidence]:
    about, see = facts.about, facts.see
    own = "estimator" in facts.result.artifacts or "model" not in facts.result.artifacts
    refusal = (
        "A blank required answer or an impossible value gets no decision. The card lists them."
    )
    return {
        "9b": Evidence("The card lists the inputs.", "How and when each was measured."),
        "12a": Evidence(f"{about('Validation')} {see('training')}"),
        "12b": Evidence(
            "The card lists the inputs." if own else "The card gives each term and its cuts.",
            "What your estimator does with them." if own else "",
        ),
        "12c": Evidence(
            f"{kind_of_model(facts.result)}. {about('Validation')} {see('training')}",
            "Why this kind of model.",
        ),
        "13": Evidence(
            f"{about('Imbalance')} The risks were then recalibrated.",
            "" if facts.result.about.get("Imbalance") == "none" else "Why it was needed.",
        ),
        "15": Evidence(
            f"A risk, and a decision from a cut-off. {see('deployment')}",
            "How the cut-off was chosen, and why that suits the clinic.",
        ),
        "16": Evidence(see("shift"), "Differences in setting, eligibility and measurement."),
        "22": Evidence(
            "" if own else "model.json, and the card's coefficients.", "The terms of its reuse."
        ),
        "27a": Evidence(refusal, "What the clinic does for such a patient."),
        "27b": Evidence(
            "" if own else "Users type each answer into form.html.", "The training that they need."
        ),
    }


def _of_evaluation(facts: Facts) -> dict[str, Evidence]:
    saved = facts.about("Saved remedy", "Saved rule")
    updated = facts.result.kind in ("thresholds", "recalibrate")
    return {
        "12f": Evidence(f"{saved} {facts.see('recommendation')}" if updated else ""),
        "12g": Evidence(facts.about("Model"), "The model's version, and how it was run."),
        "24": Evidence(facts.see("recalibration", "thresholds", "metrics") if updated else ""),
    }


def hti_evidence(facts: Facts) -> dict[str, Evidence]:
    """By attribute. An audit is taken to be of local data, and not the developer's own test."""
    said, about, see = facts.said, facts.about, facts.see
    validity = see("metrics")
    fairness = facts.fairness() and f"{facts.fairness()} {see('gaps')}"
    items = {
        "5": Evidence(said("question", "setting"), "" if said("question") else "Its purpose."),
        "7": Evidence(said("who_acts")),
        "9": Evidence(said("not_for")),
        "10": Evidence(
            f"{said('stakes')} The card lists the limits that the run found.",
            "The risks that the developer knows of.",
        ),
    }
    if not facts.developed:
        return items | {
            "3": Evidence(about("Model"), "What the value means, in the developer's words."),
            "27": Evidence(validity, "That these data are from where it is used."),
            "29": Evidence(fairness, "That these data are from where it is used."),
        }
    return items | {
        "3": Evidence("For each outcome, a risk from 0 to 1 and a decision."),
        "4": Evidence("A prediction, and a classification from it."),
        "11": Evidence(see("excluded"), "Who was let into the table."),
        "12": Evidence("The card lists every input.", "Which of them are of these kinds."),
        "13": Evidence(see("sample", "sample_features"), "Any such variable that is not there."),
        "14": Evidence(see("shift"), "How the settings compare."),
        "15": Evidence(facts.fairness(), "Why these groups and this criterion."),
        "16": Evidence(f"{about('Remedy')} {see('remedies', 'conclusions', 'answers')}"),
        "21": Evidence(f"{about('Validation')} {validity}"),
        "22": Evidence(fairness),
    }
