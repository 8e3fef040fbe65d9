"""The LDAP names of the model's classes, attributes and links, from realizations/ldap/mapping.toml."""

from functools import cache
from typing import Any

from glueman.model.classes import CLASSES, EXTENSION, TOP_CLASSES, Attribute, Field, GlueClass, Link
from glueman.model.data import load_package_toml
from glueman.model.values import TYPES

MAPPING = load_package_toml("realizations", "ldap/mapping.toml")
OBJECT_CLASS = "objectClass"
GROUP_CLASS = "GLUE2Group"
GROUP_ID: str = MAPPING["group"]["names"][0]
EXTENSION_OWNER_KEY = "GLUE2ExtensionEntityForeignKey"
ID_NAMES = frozendict({top: f"GLUE2{top.name}ID" for top in TOP_CLASSES} | {EXTENSION: "GLUE2ExtensionLocalID"})
"""The LDAP name of the ID attribute of each top class."""
OPERATIONAL_ATTRIBUTES = frozenset(
    {
        "createtimestamp",
        "creatorsname",
        "entrycsn",
        "entrydn",
        "entryuuid",
        "hassubordinates",
        "modifiersname",
        "modifytimestamp",
        "structuralobjectclass",
        "subschemasubentry",
    }
)
"""The attributes that a server adds to the entries in a dump, in lower case."""
LDAP_ONLY_ATTRIBUTES = frozenset(
    f"GLUE2{class_name}{name}".lower()
    for class_name, class_mapping in MAPPING["classes"].items()
    for name in class_mapping.get("extra", ())
)
"""The attributes that the LDAP schema has and the model lacks, in lower case."""


class ForeignKey(Link):
    """A link under one of its LDAP names.

    The LDIF reader uses these as item keys, so that a fragment records which names its entry used.
    """

    def __init__(self, cls: GlueClass, name: str, spec: str) -> None:
        """`spec` is the name of a link of `cls`, followed by ! if it is mandatory and * if it may repeat."""
        self.link = cls.links[spec.rstrip("!*")]
        vars(self).update(vars(self.link), owner=cls)
        self.short_name = f"{name}ForeignKey"
        self.ldap_name = f"GLUE2{cls.name}{self.short_name}"
        self.is_mandatory = "!" in spec
        self.is_repeatable = "*" in spec
        self.omitted_id_prefix: str | None = MAPPING["omitted_keys"].get(self.ldap_name)

    def is_omitted(self, cls: GlueClass, entity_id: str) -> bool:
        """Return whether the entry of `entity_id` omits this key.

        Only entries of a subclass do, because it has its own key for the same link, so that no data is lost.
        """
        prefix = self.omitted_id_prefix
        return cls is not self.owner and prefix is not None and entity_id.startswith(prefix)


def _create_foreign_keys(cls: GlueClass) -> list[ForeignKey]:
    specs = MAPPING["classes"][cls.name].get("keys", {})
    return [ForeignKey(cls, name, spec) for name, spec in specs.items()]


OWN_FOREIGN_KEYS = frozendict({cls: _create_foreign_keys(cls) for cls in CLASSES.values()})
"""The foreign keys that each class declares, without the inherited ones."""


@cache
def get_foreign_keys(cls: GlueClass) -> list[ForeignKey]:
    return [*OWN_FOREIGN_KEYS[ancestor] for ancestor in cls.lineage]


def get_ldap_name(cls: GlueClass, attribute: Attribute) -> str:
    return ID_NAMES[cls.top] if attribute.name == "ID" else f"GLUE2{attribute.owner.name}{attribute.name}"


def is_single_valued(attribute: Attribute) -> bool:
    """Return whether the LDAP schema allows only one value of `attribute`, even if the model allows more."""
    return not attribute.is_multivalued or repr(attribute) in MAPPING["single"]


def _index_fields() -> frozendict[str, Field]:
    fields = {EXTENSION_OWNER_KEY: Field(EXTENSION, "EntityID", TYPES["ID"], {"count": "*"})}
    for cls in CLASSES.values():
        fields |= {get_ldap_name(cls, field): field for field in cls.own_attributes.values() if field.name != "ID"}
        fields |= {key.ldap_name: key for key in OWN_FOREIGN_KEYS[cls]}
    # Each top class gets its own ID attribute, so that a share cannot take its ID from GLUE2ServiceID.
    for top in TOP_CLASSES:
        fields[ID_NAMES[top]] = Attribute(top, "ID", {"type": "ID", "count": "1", "about": ""})
    return frozendict(fields)


FIELDS = _index_fields()
"""The attributes and foreign keys of GLUE 2.0, by LDAP name."""
CANONICAL_NAMES = frozendict(
    {name.lower(): name for name in FIELDS} | {name.lower(): GROUP_ID for name in MAPPING["group"]["names"]}
)
"""The canonical spelling of each GLUE 2.0 attribute, by lower-case name."""
_COMMON_NAMES = frozendict(o="o", objectclass=OBJECT_CLASS)
"""Names that every source uses, which must not require loading the foreign schema."""


def load_foreign_schema() -> dict[str, Any]:
    """Load the attributes and classes outside GLUE 2.0 that a BDII knows."""
    return load_package_toml("realizations", "ldap/other-names.toml")


@cache
def _get_foreign_names() -> dict[str, str]:
    return {name.lower(): name for names in load_foreign_schema()["attributes"].values() for name in names}


def get_canonical_name(attribute: str) -> str:
    """Return `attribute` as its schema spells it, or unchanged if no known schema has it."""
    lower_name = attribute.lower()
    return (
        CANONICAL_NAMES.get(lower_name)
        or _COMMON_NAMES.get(lower_name)
        or _get_foreign_names().get(lower_name, attribute)
    )
