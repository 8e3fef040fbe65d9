"""Random sites, as INI: special characters, unusual IDs, and links that are missing, dangling or of the wrong class."""

import json
from functools import cache

from hypothesis import strategies as st

from glueman.model.classes import ENTITY

_SPECIAL_STRINGS = [
    *"<>&\"'\\%#;=:,+[]{} \t\n\r",
    "\r\n",
    "\n[Service]\nID = forged",
    "\ndn: o=x",
    "]]>",
    "?>",
    "é",
    "😀",
    "\x85",
    "\u2028",
]
texts = st.lists(st.sampled_from([*_SPECIAL_STRINGS, "a", "B"]), min_size=1, max_size=5).map("".join).filter(str.strip)
IDS = ["a", "A", "urn:x/1", "urn:x/a=b,c+d", 'urn:"<&>;\\', "urn:é b", "urn:" + "long" * 70]


def _get_value_strategy(attribute):
    value_type = attribute.type
    if value_type.kind == "closed":
        return st.sampled_from(value_type.values)
    if value_type.kind == "integer":
        return st.sampled_from([value_type.minimum, 7, 2**31 - 1, value_type.maximum]).map(str)
    if value_type.kind == "real":
        return st.floats(-90, 90).map(repr)
    return texts if value_type.kind in ("text", "open") else st.just(value_type.example)


# Hypothesis takes longer to build a strategy than to draw from it, so `draw_section` builds none.
_CLASSES = st.sampled_from(ENTITY.concrete_classes)
_IDS = st.sampled_from(IDS)
_ZERO_TO_SEVEN = st.integers(0, 7)
_EXTENSION_KEYS = st.lists(st.sampled_from(["K", "1 é"]), max_size=2)


@cache
def _get_values_strategy(cls, attribute_name):
    attribute = cls.attributes[attribute_name]
    return st.lists(_get_value_strategy(attribute), min_size=1, max_size=2 if attribute.is_multivalued else 1)


@cache
def _get_names_strategy(*names):
    return st.lists(st.sampled_from(sorted(names)), max_size=3)


@st.composite
def draw_section(draw):
    cls = draw(_CLASSES)
    lines = [f"[{cls.name}]", f"ID = {json.dumps(draw(_IDS))}"]
    optional = draw(_get_names_strategy(*cls.attributes))
    # Occasionally the required attributes are missing, so that the entity is withheld.
    required = cls.required_attribute_names if draw(_ZERO_TO_SEVEN) else ()
    for name in sorted({*required, *optional} - {"ID"}):
        lines += [f"{name} = {json.dumps(value)}" for value in draw(_get_values_strategy(cls, name))]
    lines += [f"{name} = {json.dumps(draw(_IDS))}" for name in draw(_get_names_strategy(*cls.links))]
    lines += [f"Extension.{key} = {json.dumps(draw(texts))}" for key in draw(_EXTENSION_KEYS)]
    return "\n".join(lines) + "\n"


sites = st.lists(draw_section(), max_size=12).map("\n".join)
