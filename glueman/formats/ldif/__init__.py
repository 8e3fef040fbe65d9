"""LDIF, in the GLUE 2.0 LDAP schema."""

import re
from collections.abc import Iterable

from glueman.formats.base import Format, Preview
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.ldif.reader import read_ldif
lazy from glueman.formats.ldif.schema import generate_ldap_schema
lazy from glueman.formats.ldif.writer import render_ldif

_ENTITY_OBJECT_CLASS = r"\nobjectClass: GLUE2(?!Group\n)"


def _omit_parent_entries(entries: Iterable[str], is_single_entity: bool) -> Preview:
    if not is_single_entity:
        return Preview(entries)
    entity_entries = (entry for entry in entries if re.search(_ENTITY_OBJECT_CLASS, entry))
    return Preview(entity_entries, "The entries above it are not shown.")


LDIF = Format(
    "text/ldif",
    render=defer_import(lambda: render_ldif),
    read=defer_import(lambda: read_ldif),
    schema=defer_import(lambda: generate_ldap_schema),
    suffixes=(".ldif",),
    title="LDIF",
    alternative_media_types=("text/x-ldif",),
    schema_names=("ldap",),
    preview=_omit_parent_entries,
    renders_inline=True,
)
