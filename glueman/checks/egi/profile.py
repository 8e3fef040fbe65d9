"""The tables of schema/profiles/egi.toml, and lookups in its lists of allowed values."""

from functools import cache

from glueman.model.data import load_package_toml
from glueman.model.values import TYPES

PROFILE = load_package_toml("schema", "profiles/egi.toml")


@cache
def get_allowed_values(list_name: str) -> tuple[str, ...]:
    """Return the values of the model's type `list_name`, followed by those of the profile's list of that name."""
    if list_name not in PROFILE["lists"]:
        return TYPES[list_name].values
    table = PROFILE["lists"][list_name]
    values = list(TYPES[list_name].values) if list_name in TYPES else []
    values += table.get("values", ())
    values += table.get("added", ())
    for included_name in table.get("includes", ()):
        values += get_allowed_values(included_name)
    return tuple(dict.fromkeys(values))


def is_allowed_value(list_name: str, text: str) -> bool:
    """Return whether the list `list_name` allows `text`, applying its options `ignore_case` and `refinable`."""
    allowed_values = get_allowed_values(list_name)
    if text in allowed_values:
        return True
    table = PROFILE["lists"].get(list_name, {})
    if table.get("ignore_case") and text.lower() in map(str.lower, allowed_values):
        return True
    return bool(table.get("refinable")) and text.startswith(tuple(f"{value}." for value in allowed_values))
