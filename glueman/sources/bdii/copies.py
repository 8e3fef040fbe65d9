"""Keeps a script that fetches from this server from feeding old values back into it.

The script glite-info-provider-ldap of a site BDII searches the BDII's own resource tree, and prints the entries again
below the site's domain. GLUEMan merges the entries that have one ID. If the copy's values took part, they would replace
the current ones, be fetched again, and never change. So a copy contributes only its DN.
"""

from glueman.ldap.mapping import GROUP_ID, ID_NAMES
from glueman.model.classes import DOMAIN, GlueClass
from glueman.model.entity import EXTENSIONS_KEY
from glueman.snapshot.source_data import SourceData
from glueman.sources.remote.own_tree import create_copy_fragment
from glueman.sources.remote.relocation import RESOURCE_GROUP_DN

type EntityKey = tuple[GlueClass, str]

_SITE_RESOURCE_RDNS = f"{GROUP_ID}=resource,{ID_NAMES[DOMAIN]}="


def collect_resource_keys(data: SourceData) -> frozenset[EntityKey]:
    """Return the keys of the entities that `data` has in the resource tree."""
    return frozenset(
        (fragment.cls.top, fragment.id)
        for fragment in data.fragments
        if fragment.parent_dn and fragment.parent_dn.endswith(RESOURCE_GROUP_DN)
    )


def reduce_copies(data: SourceData, original_keys: frozenset[EntityKey]) -> SourceData:
    """Return `data` with only the DNs of its copies of `original_keys`, the resource tree of other sources."""
    copies = {
        fragment: create_copy_fragment(fragment, fragment.parent_dn)
        for fragment in data.fragments
        if fragment.parent_dn
        and (fragment.cls.top, fragment.id) in original_keys
        and _SITE_RESOURCE_RDNS in fragment.parent_dn
    }
    if not copies:
        return data
    copied_keys = {(fragment.cls.top, fragment.id) for fragment in copies}
    fragments = [
        fragment
        for fragment in data.fragments
        if fragment not in copies
        and not (EXTENSIONS_KEY in fragment.values and (fragment.cls.top, fragment.id) in copied_keys)
    ]
    return data._replace(fragments=(*fragments, *copies.values()))
