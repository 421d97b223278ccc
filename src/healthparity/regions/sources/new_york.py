"""New York City, which the Census has as five counties and most counts as one place."""

# The Times' own code for the five boroughs together, which its main file leaves blank.
NEW_YORK_CITY = "36998"
MANHATTAN = "36061"
BOROUGHS = {
    "36005": "Bronx County",
    "36047": "Kings County (Brooklyn)",
    MANHATTAN: "New York County (Manhattan)",
    "36081": "Queens County",
    "36085": "Richmond County (Staten Island)",
}
