"""Each outline goes to its own region, in its own place."""

import json

import numpy as np
import pytest

from healthparity import InputError
from healthparity.regions.sources.places import read_regions
from healthparity.regions.sources.shapes import shapes_for
from healthparity.tables.table import Conventions

NAMES = ["Hà Nội", "Đắk Lắk", "An Giang", "Bà Rịa-Vũng Tàu"]


def square(x, y=0, side=1):
    ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
    return {"type": "Polygon", "coordinates": [ring]}


@pytest.fixture
def drawn(tmp_path):
    regions = {"region": [1, 2, 3, 4], "name": NAMES, "population": [5, 6, 7, 8]}
    places = read_regions([regions], [], Conventions()).places

    def draw(geometries=None, key=None, **properties):
        geometries = geometries or [square(x) for x in range(4)]
        features = [
            {"geometry": one, "properties": {name: own[i] for name, own in properties.items()}}
            for i, one in enumerate(geometries)
        ]
        (tmp_path / "map.json").write_text(json.dumps({"features": features}))
        found = shapes_for(places, tmp_path / "map.json", key)["shapes"]["features"]
        return {one["id"]: np.array(one["geometry"]["coordinates"][0][0]) for one in found}

    return draw


def test_two_properties_that_fit_and_disagree_are_a_question(drawn):
    both = {"fid": [1, 2, 3, 4], "code": [3, 1, 4, 2]}
    with pytest.raises(InputError, match="--shapes-key code or --shapes-key fid"):
        drawn(**both)
    assert list(drawn(key="code", **both)) == ["3", "1", "4", "2"]
    assert list(drawn(fid=[1, 2, 3, 4], code=["01", "02", "03", "04"])) == ["1", "2", "3", "4"]
    with pytest.raises(InputError, match="may just number rows"):
        drawn(OBJECTID=[1, 2, 3, 4])
    with pytest.raises(InputError, match='property "cod"'):
        drawn(key="cod", **both)


def test_names_match_without_their_accents(drawn):
    assert list(drawn(NAME_1=["BA RIA VUNG TAU", "Ha Noi", "Đak Lak", "AnGiang"])) == list("4123")


@pytest.mark.parametrize(
    "geometries",
    [
        [square(500_000 + 20_000 * i, 2_300_000, 20_000) for i in range(4)],
        [square(x, -0.5) for x in (178, 179, -180, -179)],
        [{"type": "GeometryCollection", "geometries": [square(x, -0.5)]} for x in range(4)],
    ],
)
def test_four_squares_in_a_row_fill_the_page(drawn, geometries):
    for i, ring in enumerate(drawn(geometries, code=[1, 2, 3, 4]).values()):
        assert ring[:, 0].min() == 250 * i and np.ptp(ring, axis=0).tolist() == [250, 250]


def test_a_fine_outline_is_thinned_and_a_tiny_one_is_kept(drawn):
    turn = np.linspace(0, 2 * np.pi, 200_000)
    circle = {"type": "Polygon", "coordinates": [np.c_[np.cos(turn), np.sin(turn)].tolist()]}
    found = drawn([circle, square(0, 0, 1e-6)], code=[1, 2])
    radius = np.hypot(*(found["1"] - [500, -500]).T)
    assert len(found["1"]) < 10_000 and np.abs(radius - 500).max() < 0.5 and len(found["2"]) == 5
