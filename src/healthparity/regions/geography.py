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
    """From their labels and `population`. A whole must have room for its parts."""
    if is_fips(regions["key"]):
        return regions.select(by_fips(_KEY)).to_series()
    marked = regions.with_columns(
        geography=pl.when(_holds_codes(regions) | _heads_its_state(regions) | _leads(regions))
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


def _leads(regions: pl.DataFrame) -> pl.Series:
    """The codes that others go on from, as AT11 does from AT1, if most codes go on from one."""
    people = dict(regions.select("region", "population").rows())
    parts: dict[str, list[float]] = {}
    for code, own in people.items():
        starts = (code[:end] for end in range(len(code) - 1, 0, -1))
        if whole := next(filter(people.__contains__, starts), None):
            parts.setdefault(whole, []).append(own)
    fit = all(people[whole] >= (1 - _SLACK) * sum(own) for whole, own in parts.items())
    most = 2 * sum(map(len, parts.values())) > len(people)
    return regions["region"].is_in(list(parts)) & (fit and most)


def _heads_its_state(regions: pl.DataFrame) -> pl.Series:
    """A city can share its state's name too, so most states must have such a row."""
    state = pl.col("state").str.to_lowercase()
    name = pl.col("name").str.to_lowercase()
    # A state's own row can leave its state blank.
    named = (pl.when(one.is_in(state.implode())).then(one) for one in (name, _KEY))
    regions = regions.with_columns(state=pl.coalesce(state, *named))
    namesake = ((name == state) | (state == _KEY)).fill_null(False)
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
    leads = (
        largest["geography"] == STATE and rest["region"].str.starts_with(largest["region"]).all()
    )
    return str(largest["key"]) if adds_up or leads else ""
