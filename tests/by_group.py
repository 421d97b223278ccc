"""An audit or a rule by one attribute, for tests of how groups are read."""

import polars as pl
from helpers import AUDIT

from healthparity import audit_classifier, choose_thresholds, load_model


def sizes(result):
    rows = result.tables["metrics"].filter(pl.col("group") != "all", metric="prevalence")
    return dict(rows.select("group", "n").rows())


def audit(table, group, **options):
    return audit_classifier(table, **AUDIT | {"group": group}, **options)


def rule_for(table, group, folder, **options):
    choose_thresholds(table, outcome="sick", score="risk", group=group, out=folder, **options)
    return load_model(folder / "rule.json")
