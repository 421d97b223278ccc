"""A pmf or a cdf reaches scoring with its bins in order, and with the bin that came true."""

import numpy as np
import polars as pl
import pytest
from small_hubs import day, declare, everywhere, output

from healthparity.regions.forecasts.categories import binned
from healthparity.regions.forecasts.matching import as_in_truth
from healthparity.regions.sources.hub import read_forecasts
from healthparity.regions.sources.hub_columns import Reading
from healthparity.regions.sources.hub_config import read_config
from healthparity.regions.sources.hub_files import ForecastFile
from healthparity.regions.sources.hub_strata import Strata
from healthparity.regions.sources.hub_truth import read_hub_truth
from healthparity.tables.table import Conventions

TASK = {"target": "level", "target_end_date": day(7)}
ORDER = ["low", "moderate", "high"]


def read(kind, values, *, oracle=None, observed=np.nan, hub=None):
    """The one block that the regions' forecasts make."""
    reading = Reading(Conventions(), read_config([hub] if hub else []), Strata())
    rows = pl.DataFrame(output(kind, values, origin_date=day(0), **TASK))
    known = output(kind, oracle, **TASK) if oracle else everywhere(value=0, **TASK)
    known = pl.DataFrame(known).rename({"value": "oracle_value"})
    submitted = read_forecasts(ForecastFile(rows), reading)
    tasks = as_in_truth(submitted.tasks, submitted, read_hub_truth([known], reading, None, None))
    (block,) = binned(submitted, tasks, np.full(len(tasks), float(observed)))
    return block


def seen(block):
    return block.probabilities[0].round(9).tolist(), block.outcome[0], block.ordered, block.problem


@pytest.fixture
def hub(tmp_path):
    ids = {"output_type_id": {"required": ORDER}}
    declare(tmp_path, "level", target_type="ordinal", output_type={"pmf": ids, "cdf": ids})
    return tmp_path


def test_names_have_the_declared_order_or_none(hub):
    values, oracle = {"High": 0.7, "low": 0.3}, {"low": 0, "moderate": 0, "high": 1}
    assert seen(read("pmf", values, oracle=oracle, hub=hub)) == ([0.3, 0, 0.7], 2, True, None)
    assert seen(read("pmf", values, oracle=oracle)) == ([0.7, 0.3], 0, False, None)


def test_a_cdf_of_names_needs_their_order(hub):
    values, oracle = {"high": 1, "low": 0.2, "moderate": 0.5}, {"high": 1, "low": 0, "moderate": 1}
    assert seen(read("cdf", values, oracle=oracle, hub=hub)) == ([0.2, 0.3, 0.5, 0], 1, True, None)
    assert read("cdf", values, oracle=oracle).problem == "categories in no declared order"


@pytest.mark.parametrize(("observed", "outcome"), [(0, 0), (2, 0), (2.1, 1), (10, 1), (11, 2)])
def test_a_threshold_includes_itself(observed, outcome):
    expected = ([0.25, 0.5, 0.25], outcome, True, None)
    values = {10: 0.75, 2: 0.25}
    assert seen(read("cdf", values, observed=observed)) == expected
    oracle = {f"{limit}.0": observed <= limit for limit in values}
    assert seen(read("cdf", values, oracle=oracle)) == expected


@pytest.mark.parametrize(
    ("values", "observed", "probabilities", "outcome"),
    [
        ({"[10,Inf)": 0.6, "[2,10)": 0.4}, 10, [0.4, 0.6], 1),
        ({"(10,20]": 0.6, "(2,10]": 0.4}, 10, [0.4, 0.6], 0),
        ({"[10,20)": 0.6, "[2,10)": 0.4}, 1, [0, 0.4, 0.6], 0),
        ({9: 0.4, 10: 0.6}, 10, [0.4, 0.6], 1),
        ({9: 0.4, 10: 0.6}, 11, [0.4, 0.6, 0], 2),
        ({0: 0.4, 10: 0.6}, 10, [0.4, 0.6], -1),
    ],
)
def test_a_number_falls_in_a_bin_only_if_its_edges_are_known(
    values, observed, probabilities, outcome
):
    assert seen(read("pmf", values, observed=observed)) == (probabilities, outcome, True, None)


def test_a_week_that_was_ruled_out_keeps_its_place():
    block = read("pmf", {"2024-02-03": 0.4, "2024-01-20": 0.6}, oracle={"2024-01-27": 1})
    assert seen(block) == ([0.6, 0, 0.4], 1, True, None)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("pmf", {1: 0.5, 2: 0.4}),
        ("pmf", {1: 1.5, 2: -0.5}),
        ("cdf", {1: 0.5, 2: 0.4}),
        ("cdf", {1: 50}),
    ],
)
def test_what_is_no_distribution(kind, values):
    assert read(kind, values, observed=1).problem == "probabilities that are not a distribution"
