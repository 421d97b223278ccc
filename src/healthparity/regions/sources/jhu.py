"""JHU's rows that are not what their code says: merged areas, and zeros that stand for no report.

The merged areas are those of "UID Lookup Table Logic" in JHU's README.
"""

from dataclasses import dataclass

import polars as pl

from healthparity.regions.sources.new_york import BOROUGHS, MANHATTAN, NEW_YORK_CITY
from healthparity.runtime.record import assume


@dataclass(frozen=True)
class _Merged:
    name: str
    key: str
    # The county under whose code the whole area is filed, and the others.
    host: str
    others: tuple[str, ...]


_MERGED = (
    _Merged(
        "New York City", NEW_YORK_CITY, MANHATTAN, tuple(sorted(BOROUGHS.keys() - {MANHATTAN}))
    ),
    # These two take the codes that NYT gives them.
    _Merged("Bristol Bay plus Lake and Peninsula", "2997", "2164", ("2060",)),
    _Merged("Yakutat plus Hoonah-Angoon", "2998", "2282", ("2105",)),
)
_UTAH_BY_COUNTY = {11, 35, 37, 43, 45, 49, 51}
# Utah's other counties are reported by health district, and Dukes and Nantucket together.
_IN_DISTRICTS = {
    *(str(49000 + county) for county in range(1, 58, 2) if county not in _UTAH_BY_COUNTY),
    "25007",
    "25019",
}


def true_places(regions: pl.DataFrame, source: str, measure: str) -> pl.DataFrame:
    """The regions with merged areas under codes of their own, and no code for placeholders.

    `regions` has each `key`, `code` and `state`, its `name`, its `last` count and the `most`.
    """
    if "state" not in regions:
        regions = regions.with_columns(state=pl.lit(None, pl.String))
    key, zero = pl.col("key"), pl.col("last") == 0
    unassigned = pl.col("name").str.starts_with("unassigned")
    # As with Puerto Rico's deaths, and for a time Rhode Island's.
    not_shared_out = (pl.col("last") * unassigned).sum() > (pl.col("last") * ~unassigned).sum()
    elsewhere = key.is_in(_IN_DISTRICTS) | (not_shared_out.over("state") & ~unassigned)
    regions = regions.with_columns(blank=zero & elsewhere)
    for area in _MERGED:
        host, others = regions.filter(key=area.host), regions.filter(key.is_in(area.others))
        named = host["name"].str.starts_with(area.name.lower()).any()
        if len(host) and not others["last"].sum() and (named or len(others)):
            assume(f"{source} has all of {area.name} under the code of one county.")
            regions = regions.with_columns(
                pl.when(key=area.host).then(pl.lit(area.key)).otherwise("key").alias("key"),
                pl.when(key=area.host)
                .then(pl.lit(area.key.zfill(5)))
                .otherwise("code")
                .alias("code"),
                blank=pl.col("blank") | key.is_in(area.others),
            )
    if n := regions["blank"].sum():
        assume(
            f"{source}: {n:,} places have zeros because their {measure} are "
            "counted under a wider area. They were taken to have no count."
        )
    # What a county had before it joined its district still counts for the state, under its name.
    by_name = pl.when(pl.col("most") > 0).then("name")
    return regions.select(
        *(pl.when("blank").then(by_name).otherwise(name).alias(name) for name in ("key", "code")),
        "state",
    )
