"""What a hub declares in `hub-config`: its targets, its task columns and its target data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from healthparity.regions.sources.hub_targets import Target
from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.files import as_utf8, file_bytes
from healthparity.tables.periods import Step
from healthparity.tables.text import folded, spelled

Json = dict[str, Any]


@dataclass
class HubConfig:
    """Every field is empty for forecasts that come with no configuration."""

    # By folded name.
    targets: dict[str, Target] = field(default_factory=dict)
    # The columns that together name a target.
    target_columns: list[str] = field(default_factory=list)
    # The folded values of each task column that is not derived from others.
    task_values: dict[str, set[str]] = field(default_factory=dict)
    round_columns: list[str] = field(default_factory=list)
    date_columns: list[str] = field(default_factory=list)
    # The words of the hub's name and maintainer.
    owners: set[str] = field(default_factory=set)

    def target(self, name: str) -> Target:
        """As declared, or else with its name alone."""
        return replace(self.targets.get(folded(name), Target(name)), name=name)

    @property
    def only_target(self) -> str | None:
        """A hub with one target needs no column for it."""
        return next(iter(self.targets.values())).name if len(self.targets) == 1 else None


def read_config(roots: Sequence[Path]) -> HubConfig:
    """The declarations of these hubs together."""
    config = HubConfig()
    for root in roots:
        with _declared(root, "tasks.json") as tasks:
            for round_ in tasks.get("rounds", ()):
                _add_round(config, round_, tasks.get("derived_task_ids"))
        with _declared(root, "target-data.json") as data:
            if "date_col" in data:
                config.date_columns.append(spelled(data["date_col"]))
        with _declared(root, "admin.json") as admin:
            config.owners |= set(folded(f"{admin.get('name')} {admin.get('maintainer')}").split())
    return config


def declared_output_folder(root: Path) -> str | None:
    """The folder of submissions, if the hub has its own name for it."""
    with _declared(root, "admin.json") as admin:
        return str(admin["model_output_dir"]) if admin.get("model_output_dir") else None


@contextmanager
def _declared(root: Path, name: str) -> Iterator[Json]:
    """A file of hub-config, or nothing. A fault that is met while using it is the file's."""
    path = root / "hub-config" / name
    remedy = "Mend it, or take it from the hub again."
    try:
        yield json.loads(as_utf8(name, file_bytes(path))) if path.is_file() else {}
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"hub-config/{name} is not valid JSON: {error}.", remedy) from None
    except (LookupError, TypeError, AttributeError):
        raise InputError(
            f"hub-config/{name} does not follow the hubverse's schema.", remedy
        ) from None


def _add_round(config: HubConfig, round_: Json, hubs_derived: Sequence[str] | None) -> None:
    if round_.get("round_id_from_variable") and round_["round_id"] not in config.round_columns:
        config.round_columns.append(spelled(round_["round_id"]))
    derived = round_.get("derived_task_ids") or hubs_derived or ()
    for task in round_["model_tasks"]:
        for column, values in task.get("task_ids", {}).items():
            if column not in derived:
                listed = [*(values.get("required") or ()), *(values.get("optional") or ())]
                config.task_values.setdefault(column, set()).update(map(folded, listed))
        for about in task.get("target_metadata", ()):
            keys = about.get("target_keys") or {}
            config.target_columns += [name for name in keys if name not in config.target_columns]
            name = " ".join(spelled(keys[key]) for key in config.target_columns if key in keys)
            target = _target(
                name or spelled(about["target_id"]), about, task.get("output_type", {})
            )
            key = folded(target.name)
            config.targets[key] = _merged(config.targets.get(key, target), target)


def _target(name: str, about: Json, output_types: Mapping[str, Json]) -> Target:
    # The schema says that time_unit means nothing unless the target is a step ahead.
    seasonal = about.get("is_step_ahead") is False
    step = None if seasonal else about.get("time_unit")
    if step not in (None, *get_args(Step)):
        raise InputError(
            f"hub-config/tasks.json gives {quoted(name)} the time_unit {quoted(step)}.",
            "The hubverse's are day, week and month.",
        )
    kind = about.get("target_type")
    return Target(
        name,
        spelled(about.get("target_units") or "") or None,
        step,
        seasonal,
        [*_categories(output_types)],
        nominal=kind == "nominal",
        numeric=kind not in ("nominal", "ordinal", "date"),
    )


def _categories(output_types: Mapping[str, Json]) -> Iterator[list[str]]:
    for kind in ("pmf", "cdf"):
        ids = output_types.get(kind, {}).get("output_type_id", {})
        # Older schemas allow some to be optional, which leaves their places among the rest unsaid.
        if len(lists := [*filter(None, (ids.get("required"), ids.get("optional")))]) == 1:
            yield [spelled(value) for value in lists[0]]


def _merged(old: Target, new: Target) -> Target:
    """One target as two rounds declare it. A step on which they differ is left open."""
    if {old.rate, new.rate} == {True, False}:
        raise InputError(
            f"hub-config/tasks.json measures {quoted(old.name)} both as {quoted(old.unit)} and as "
            f"{quoted(new.unit)}, which cannot be scored together.",
            "Audit a copy of the hub that has the rounds of one unit.",
        )
    return replace(
        old,
        step=old.step if old.step == new.step else None,
        categories=[*old.categories, *(one for one in new.categories if one not in old.categories)],
    )
