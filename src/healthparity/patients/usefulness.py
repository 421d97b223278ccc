"""A model that tells nothing treats all groups alike, so its parity is no credit to it."""

import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.groups import OVERALL
from healthparity.parity.rounding import number
from healthparity.parity.vocabulary import shown

_NEARLY = {"specificity": "everybody", "sensitivity": "no case"}
_LEAST_RATE = 0.05


def no_use(
    subject: str, metrics: pl.DataFrame, *, if_reversed: str = "", if_one_sided: str = ""
) -> list[Finding]:
    """`metrics` are those of one model. Each piece of advice follows its kind of finding."""
    rows = metrics.filter(attribute=OVERALL).drop_nulls("estimate")
    overall = dict(rows.select("metric", "estimate").rows())
    rates = {name: overall[name] for name in _NEARLY if name in overall}
    signs = []
    if overall.get("auc", 1) <= 0.5:
        signs.append(
            f"does not rank cases above non-cases: its AUC is {number(overall['auc'])}, no better "
            f"than guessing. {if_reversed}"
        )
    if (flagged := overall.get("selection_rate")) in (0, 1):
        whom = "everybody" if flagged else "nobody"
        signs.append(f"flags {whom}, so equal rates say nothing for it. {if_one_sided}")
    else:
        signs += [
            f"flags almost {_NEARLY[name]}: its {name} is {shown(name, rate)}, so equal rates say "
            f"little for it. {if_one_sided}"
            for name, rate in rates.items()
            if rate < _LEAST_RATE
        ]
    if not signs and len(rates) == 2 and sum(rates.values()) <= 1:
        cases, others = rates["sensitivity"], 1 - rates["specificity"]
        signs.append(
            f"is no better than guessing: it flags {shown('sensitivity', cases)} of cases and "
            f"{shown('sensitivity', others)} of non-cases. {if_reversed}"
        )
    return [Finding(f"{subject} {sign}".strip(), "warning") for sign in signs]
