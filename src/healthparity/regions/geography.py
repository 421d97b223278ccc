"""Which rows of a table of regions are wholes, such as a nation or a state, and which are parts."""

import polars as pl

NATION, STATE, COUNTY, REGION = "nation", "state", "county", "region"
_US = "us"
_KEY, _PEOPLE = pl.col("key"), pl.col("population")
# Populations from different sources or years differ by about this share.
_SLACK = 0.02


def by_fips(keys: pl.Expr) -> pl.Expr:
    """A US code says by its length whether it is a state's or a county's."""
    return (
        pl.when(keys == _US)
        .then(pl.lit(NATION))
        .when(keys.str.len_bytes() <= 2)
        .then(pl.lit(STATE))
        .otherwise(pl.lit(COUNTY))
    )


def is_fips(keys: pl.Series) -> bool:
    """Whether these are a US hub's locations: the nation, and codes of up to five digits."""
    return _US in keys and len(keys) > 1 and bool(keys.str.contains(r"^(us|\d{1,5})$").all())


def declared(names: pl.Series) -> pl.Series | None:
    """The levels that a column gives, unless it is about something else."""
    own = names.str.to_lowercase()
    return own if own.is_in([NATION, STATE, COUNTY, REGION]).fill_null(False).all() else None


def inferred(regions: pl.DataFrame) -> pl.Series:
    """From `key`, `name`, `state` and `population`. A whole must have room for its parts."""
    if is_fips(regions["key"]):
        return regions.select(by_fips(_KEY)).to_series()
    marked = regions.with_columns(
        geography=pl.when(_holds_codes(regions) | _heads_its_state(regions))
        .then(pl.lit(STATE))
        .otherwise(pl.lit(REGION))
    )
    nation = (_KEY == _US) | (_nation(marked) == _KEY)
    return marked.select(pl.when(nation).then(pl.lit(NATION)).otherwise("geography")).to_series()


def _holds_codes(regions: pl.DataFrame) -> pl.Series:
    """In the United States and in Germany, a district's code is its state's and three digits."""
    parts = regions.filter(_KEY.str.contains(r"^\d{4,5}$"))
    within = parts.group_by(key=_KEY.str.head(-3)).agg(parts=_PEOPLE.sum())
    wholes = within.join(regions, on="key", how="left")
    fit = wholes.select(((1 - _SLACK) * pl.col("parts") <= _PEOPLE).fill_null(False).all()).item()
    return regions["key"].str.contains(r"^\d{1,2}$") & bool(len(parts) and fit)


def _heads_its_state(regions: pl.DataFrame) -> pl.Series:
    """A city can share its state's name too, so most states must have such a row."""
    state = pl.col("state").str.to_lowercase()
    namesake = ((pl.col("name").str.to_lowercase() == state) | (state == _KEY)).fill_null(False)
    others = _PEOPLE.sum().over("state") - _PEOPLE
    marked = regions.with_columns(head=namesake & ((1 - _SLACK) * others <= _PEOPLE))
    divided = marked.drop_nulls("state").group_by("state").agg(pl.any("head"), pl.len())
    heads = divided.filter(pl.col("len") > 1)["head"]
    return marked["head"] & bool(2 * heads.sum() > len(heads))


def _nation(regions: pl.DataFrame) -> str:
    """The largest, if the rest of one level add up to it, or their codes go on from its own."""
    largest = regions.row(int(regions["population"].arg_max() or 0), named=True)
    rest = regions.filter(largest["key"] != _KEY)
    sums = rest.group_by("geography").agg(_PEOPLE.sum(), pl.len()).filter(pl.col("len") > 2)
    adds_up = ((sums["population"] / largest["population"] - 1).abs() <= _SLACK).any()
    leads = len(rest) > 1 and rest["key"].str.starts_with(f"{largest['key']}-").all()
    return str(largest["key"]) if adds_up or leads else ""
