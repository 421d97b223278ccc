"""The inputs of `pool`: saved audits, each of 1,000 people in groups of two attributes."""

import numpy as np
from scipy.special import expit

import healthparity as hp


def saved_sites(folder, sites=200, n=1000):
    random = np.random.default_rng(0)
    for site in range(sites):
        risk = expit(random.normal(-1.5, 1.2, n))
        table = {
            "sick": random.random(n) < risk,
            "risk": risk,
            "sex": random.choice(["female", "male"], n),
            "ethnicity": random.choice(list("ABCD"), n, p=[0.6, 0.25, 0.12, 0.03]),
        }
        options = {"outcome": "sick", "score": "risk", "group": ["sex", "ethnicity"]}
        hp.audit_classifier(table, **options, threshold=0.2, out=folder / f"site-{site}")
    return sorted(folder.iterdir())
