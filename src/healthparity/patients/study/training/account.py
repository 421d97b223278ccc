"""What the report says of how a model was trained."""

import numpy as np
import polars as pl

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.measurement import labelled
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.effects import odds_ratios
from healthparity.patients.study.training.fit import Trained
from healthparity.runtime.errors import quoted


def training_write_up(patients: Patients, model: Trained) -> WriteUp:
    """The tables `training` and `odds_ratios`, and any levels that only the test rows have."""
    return WriteUp(_training_tables(patients, model), _unseen_levels(model, patients.test))


def _training_tables(patients: Patients, model: Trained) -> dict[str, pl.DataFrame]:
    learner, training, test = model.recipe.learner, patients.training, patients.test
    row = {
        "n_train": len(training),
        "n_test": len(test),
        "cases_train": int(training.case.sum()),
        "cases_test": int(test.case.sum()),
        "folds": len(np.unique(test.folds)),
        "c": None if learner.users_own else learner.c,
        "case_weight": learner.case_weight,
    }
    tables = {"training": pl.DataFrame([row])}
    if not learner.users_own:
        tables["odds_ratios"] = odds_ratios(model, patients.training)
    return {name: labelled(table, outcome=patients.outcome) for name, table in tables.items()}


def _unseen_levels(model: Trained, test: Patients) -> list[Finding]:
    findings = []
    for term in model.encoding.terms:
        if term.kind == "category" and not term.takes_others:
            feature = test.features[term.name]
            new = [i for i, level in enumerate(feature.levels or ()) if level not in term.weights]
            if rows := int(np.isin(feature.values, new).sum()):
                lead = (
                    f"{rows:,} held-out rows have a value of {quoted(term.name)} that training "
                    "never saw."
                )
                rest = (
                    "Here they are scored as its commonest value; the exported model refuses such "
                    "rows."
                )
                findings.append(warning("unseen-level", lead, rest, feature=term.name, rows=rows))
    return findings
