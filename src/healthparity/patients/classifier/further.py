"""What an audit of one outcome looks into only when asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from healthparity.parity.audit import Audit
from healthparity.patients.adjusted import with_adjusted
from healthparity.patients.classifier.bootstrap import bootstrap_analysis
from healthparity.patients.classifier.causes import cause_analysis
from healthparity.patients.classifier.consistency import with_consistency
from healthparity.patients.classifier.subgroups import subgroup_analysis
from healthparity.patients.features import read_features
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.sample import Sample
from healthparity.tables.table import Table


@dataclass(frozen=True)
class Further:
    """The options of the same names."""

    adjust: Sequence[str]
    feature: Sequence[str]
    search: Sequence[str]
    similar: Sequence[str]
    bootstrap: int | None
    seed: int

    @property
    def reads_columns(self) -> bool:
        """Whether any needs more of the table."""
        return any((self.adjust, self.feature, self.search, self.similar))

    def added_to(
        self, audit: Audit, table: Table, outcomes: Mapping[str, BinaryOutcome], sample: Sample
    ) -> Audit:
        """`outcomes` are by model."""
        first, models = next(iter(outcomes.values())), [one.model for one in outcomes.values()]
        case, seed, read = first.case, self.seed, partial(read_features, table, rows=sample.rows)
        if self.adjust:
            audit = with_adjusted(audit, outcomes, read(self.adjust), sample)
        if self.feature:
            family = audit.families[0]
            audit = audit.also_with(
                cause_analysis(family, models, case, read(self.feature), sample)
            )
        if self.search:
            features = read(self.search)
            audit = audit.also_with(
                subgroup_analysis(models, case, features, first.criterion, sample.design, seed)
            )
        if self.similar:
            audit = with_consistency(audit, models, read(self.similar), sample, seed)
        if self.bootstrap:
            audit = audit.also_with(bootstrap_analysis(models, case, sample, self.bootstrap, seed))
        return audit
