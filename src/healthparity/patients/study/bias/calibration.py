"""Bias in the risks themselves. A device that reads high in one group leaves its AUC as it was."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.parity.verdicts import Gap
from healthparity.patients.classifier.diagnosis import ABOUT_RIGHT
from healthparity.patients.study.bias.experiment import Experiment
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import train

_MATTERS = np.log(ABOUT_RIGHT)


def calibration_tests(one: Experiment, patients: Patients, attribute: int) -> Iterator[Measurement]:
    """Observed over expected in each group and the reference, from cross-validated risks.

    The group is weighted to half of the training rows, and then to none. The refits would not do:
    their small training sets are shrunk so hard that no risk of theirs is right.
    """
    grouping = patients.sample.groupings[attribute]
    for name in (name for name in one.grouping.names if name != grouping.names[grouping.reference]):
        member = grouping.codes == (group := grouping.names.index(name))
        share = np.average(member, weights=patients.weights)
        rows, pair = grouping.beside_reference(group)
        for test, weights in (
            ("systematic", np.where(member, 0.5 / share, 0.5 / (1 - share))),
            ("sampling", ~member / (1 - share)),
        ):
            risk = expit(train(one.model.recipe, patients, weights).cross_validated[rows])
            groups = pair.codes, 2, patients.sample.design.take(rows)
            estimates = [OBSERVED_EXPECTED.estimate(risk, patients.case[rows], *groups)]
            keys = {"outcome": patients.outcome, "test": test}
            yield Measurement(pair, estimates, [OBSERVED_EXPECTED.name], keys)


def shows_bias(test: Gap, tests: Sequence[Gap]) -> bool:
    """Risks must be off by enough to matter. For sampling bias, the group's rows must mend that."""
    if not test.real or test.metric != OBSERVED_EXPECTED.name:
        return test.real
    off = _size(test)
    if test.keys["test"] == "systematic":
        return bool(off >= _MATTERS)
    return bool(off - _size(with_half(test, tests)) >= max(_MATTERS, off / 3))


def with_half(test: Gap, tests: Sequence[Gap]) -> Gap:
    """The same group's test, when it has half of the training rows."""
    wanted = {**test.keys, "test": "systematic"}, test.attribute, test.group, test.metric
    return next(one for one in tests if (one.keys, one.attribute, one.group, one.metric) == wanted)


def _size(test: Gap) -> float:
    return abs(float(np.log(test.estimate or 1)))
