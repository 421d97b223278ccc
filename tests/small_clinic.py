"""A small study with features of every kind, for the tests of its form, its card and `predict`."""

import numpy as np
import polars as pl
from scipy.special import expit

import healthparity as hp

FEATURES = ["age", "flow~age+height", "cholesterol", "smoking", "cough", "bmi:25,30"]
PATIENT = {
    "age": 58,
    "flow": 260,
    "height": 170,
    "cholesterol": 200,
    "smoking": "never",
    "cough": 0,
    "bmi": 27,
    "sex": "male",
}


def clinic(n=1000, seed=0):
    """A low flow is the main sign of copd. Height tells the sexes apart, and is sometimes blank."""
    random = np.random.default_rng(seed)
    male, age = random.random(n) < 0.5, random.integers(40, 80, n)
    height, lungs = random.normal(161 + 14 * male, 7).round(), random.normal(size=n)
    smoking = random.choice(["never", "former", "current", "pipe"], n, p=[0.5, 0.3, 0.195, 0.005])
    cough, bmi = random.random(n) < 0.3, random.normal(28, 4, n).round(1)
    copd = expit(-1 - 1.5 * lungs + 0.04 * (age - 60) + (smoking == "current") + 0.4 * male)
    return pl.DataFrame(
        {
            "copd": (random.random(n) < copd).astype(int),
            "asthma": (random.random(n) < expit(-1.5 + 2 * cough + 0.1 * (bmi - 28))).astype(int),
            "age": age,
            "flow": ((4 * height - 4 * age) * (1 + 0.15 * lungs)).round(),
            "height": pl.Series(np.where(np.arange(n) % 50, height, np.nan), nan_to_null=True),
            "cholesterol": random.normal(220, 35, n).round(),
            "smoking": smoking,
            "cough": cough.astype(int),
            "bmi": bmi,
            "sex": np.where(male, "male", "female"),
        }
    )


def studied(folder=None, context="", table=None, **options):
    """`context` is the text of the file, which is written in `folder`."""
    if context:
        (folder / "context.toml").write_text(context, "utf-8")
        options["context"] = folder / "context.toml"
    usual = {"outcome": "copd", "feature": FEATURES, "group": "sex", "step": "deploy"}
    usual |= {"imbalance": "none", "test_share": 0.2}  # These are quick.
    return hp.study(clinic() if table is None else table, **usual | options)


def patients(*changes):
    """A row for each change to the usual patient, with every cell as text, as a CSV file has it."""
    rows = [PATIENT | change for change in changes]
    return pl.DataFrame(
        {name: [None if row[name] is None else str(row[name]) for row in rows] for name in PATIENT},
        dict.fromkeys(PATIENT, pl.String),
    )
