"""Small hubs, written to order."""

import json
from datetime import date, timedelta

import polars as pl

from healthparity import audit_forecasts

CODES = [f"R{i}" for i in range(6)]
REGIONS = pl.DataFrame(
    {"region": CODES, "population": [1e5, 1e6] * 3, "kind": ["small", "big"] * 3}
)


def day(n):
    """Day 0 is a Saturday."""
    return date(2024, 1, 6) + timedelta(n)


def put(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pl.DataFrame(rows, infer_schema_length=None)
    if path.suffix == ".parquet":
        table.write_parquet(path)
    else:
        table.write_csv(path, null_value="NA")
    return path


def everywhere(**row):
    return [{"location": code, **row} for code in CODES]


def output(kind, values, **task):
    """The same forecast for every region. `values` is by output_type_id."""
    return [
        {
            **row,
            "output_type": kind,
            "output_type_id": None if key is None else str(key),
            "value": float(value),
        }
        for row in everywhere(**task)
        for key, value in values.items()
    ]


def quantiles(median, **task):
    return output("quantile", {0.25: median - 1, 0.5: median, 0.75: median + 1}, **task)


def series(days, **row):
    """Day n has the value 100 + n, so an observed value shows which day it is from."""
    return [r for n in days for r in everywhere(date=day(n), observation=100 + n, **row)]


def declare(hub, target, *, output_type=None, task_ids=None, round_id="origin_date", **about):
    metadata = {
        "target_id": target,
        "target_keys": {"target": target},
        "target_units": "count",
        "is_step_ahead": True,
        "time_unit": "week",
    }
    task = {
        "task_ids": {name: {"optional": values} for name, values in (task_ids or {}).items()},
        "output_type": output_type or {},
        "target_metadata": [metadata | about],
    }
    round_ = {"round_id_from_variable": True, "round_id": round_id, "model_tasks": [task]}
    configure(hub, "tasks", rounds=[round_])


def configure(hub, file, **content):
    (hub / "hub-config").mkdir(parents=True, exist_ok=True)
    (hub / f"hub-config/{file}.json").write_text(json.dumps(content))


def submit(hub, rows, model="t-m"):
    return put(hub / f"model-output/{model}/{day(0)}-{model}.csv", rows)


def audit(forecasts, **options):
    if isinstance(forecasts, list) and isinstance(forecasts[0], dict):
        forecasts = pl.DataFrame(forecasts, infer_schema_length=None)
    if isinstance(options.get("truth"), list):
        options["truth"] = pl.DataFrame(options["truth"], infer_schema_length=None)
    return audit_forecasts(forecasts, **{"regions": REGIONS, "group": "kind"} | options)


def scored(result, *columns):
    """The distinct values of these columns of the scores."""
    rows = set(result.tables["scores"].select(columns).rows())
    return rows if len(columns) > 1 else {value for (value,) in rows}


def excluded(result):
    return dict(
        result.tables["excluded"].filter(attribute="overall").select("reason", "count").rows()
    )
