"""A simulated epidemic whose infections are known, with surveys of it."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from healthparity import audit_corrections, correct

START, DAYS, REGIONS = date(2001, 1, 1), 240, 48
ROUNDS = (60, 100, 140, 180, 220)


class World:
    """Remote regions report a fifth of their infections, and the others two fifths. Nobody dies."""

    def __init__(self, seed=0):
        self.random = random = np.random.default_rng(seed)
        self.codes = [f"R{i:02}" for i in range(REGIONS)]
        self.people = random.integers(50_000, 200_000, REGIONS)
        self.remote = np.arange(REGIONS) % 3 == 0
        self.states = np.array([f"State {i // 4}" for i in range(REGIONS)])
        waves = 1.2 + np.sin(np.arange(DAYS) / 25 + random.uniform(0, 6, (REGIONS, 1)))
        rates = random.lognormal(np.log(5e-4), 0.4, (REGIONS, 1)) * waves
        self.infections = random.poisson(rates * self.people[:, None])
        self.cases = random.binomial(self.infections, np.where(self.remote, 0.2, 0.4)[:, None])
        kind = np.where(self.remote, "Remote", "Urban")
        self.regions = pl.DataFrame(
            {"region": self.codes, "state": self.states, "population": self.people, "kind": kind}
        )

    def table(self, values, name="cases"):
        days = np.datetime64(START) + np.arange(DAYS)
        columns = {"region": np.repeat(self.codes, DAYS), "date": np.tile(days, REGIONS)}
        return pl.DataFrame(columns | {name: values.ravel()})

    def survey(self, rounds=ROUNDS, sites=None, size=2000):
        sites, rows = np.array(self.codes) if sites is None else sites, []
        for day in rounds:
            for site in dict.fromkeys(sites.tolist()):
                own = sites == site
                share = self.infections[own, : day + 1].sum() / self.people[own].sum()
                found = self.random.binomial(size, share) / size
                margin = 1.96 * np.sqrt(found * (1 - found) / size)
                when = START + timedelta(day)
                rows.append((site, when, found, max(found - margin, 0), found + margin))
        return pl.DataFrame(rows, ["region", "date", "prevalence", "low", "high"], orient="row")

    def method(self, name, values):
        by_code = dict(zip(self.codes, values, strict=True))

        def function(region):
            return by_code[region["region"][0]][: len(region)]

        function.__name__ = name
        return function

    def options(self, **more):
        usual = {"counts": self.table(self.cases), "regions": self.regions, "counts_are": "daily"}
        return usual | {"group": ["kind"], "jobs": 1} | more


WORLD = World()
SURVEY = WORLD.survey()
RIGHT = WORLD.method("right", WORLD.infections)
TRUTH = WORLD.table(WORLD.infections)


def codes(result, verdict="warning"):
    return [finding.code for finding in result.findings if finding.verdict == verdict]


def corrected(values, **options):
    return correct(**WORLD.options(method=WORLD.method("mine", values), **options))


def audit(**options):
    return audit_corrections(**WORLD.options(horizon=7, origins=4, **options))
