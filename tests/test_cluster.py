"""A user's own code on a real local Dask cluster."""

import os
import signal

import pytest
from distributed import LocalCluster
from helpers import STUDY, cohort
from sklearn.linear_model import LogisticRegression

import healthparity as hp

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    # A killed worker leaves its sockets open.
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
    ),
]
EPIDEMIC = hp.simulate_epidemic(900, 200)
REGIONAL = {"counts": EPIDEMIC.counts, "regions": EPIDEMIC.regions, "counts_are": "daily"}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster.scheduler_address


def test_refits_give_the_same_results_on_a_cluster_and_in_local_processes(address):
    options = STUDY | {"estimator": LogisticRegression(), "step": "bias", "refits": 30}
    alone, *others = (
        hp.study(cohort(), **options, **where)
        for where in ({"jobs": 1}, {"jobs": 2}, {"scheduler": address})
    )
    for other in others:
        assert [
            name for name, table in alone.tables.items() if not table.equals(other.tables[name])
        ] == []


def test_a_worker_that_is_lost_mid_run_changes_nothing(address, tmp_path):
    here, marker = os.getpid(), tmp_path / "killed"

    def tripled(region):
        (tmp_path / str(os.getpid())).touch()
        if os.getpid() != here and region["region"][0] == "S450" and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return region["cases"] * 3

    remote = hp.correct(**REGIONAL, method=tripled, scheduler=address)
    workers = {path.name for path in tmp_path.iterdir()} - {"killed"}
    assert marker.exists() and len(workers) >= 2 and str(here) not in workers
    assert remote.tables["corrected"].equals(
        hp.correct(**REGIONAL, method=tripled, jobs=1).tables["corrected"]
    )
