"""Parse an entry that plugins have edited, and attribute each value and finding to the source of its line.

The edited entry is parsed once for each source, with the lines of the other sources numbered 0. The findings at line 0
are then discarded.
"""

from glueman.formats.ldif.syntax import format_ldif_line
from glueman.ldap.mapping import CANONICAL_NAMES, FIELDS
from glueman.model.classes import Link
from glueman.model.entity import EntityFragment, Values
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.entries import LdifEntry, PluginEdit
from glueman.sources.bdii.script_output import build_source_data


def parse_edited_entry(entry: LdifEntry) -> list[SourceData]:
    """Return the data of the source that supplied `entry`, followed by that of each other plugin that edited it.

    The first has the full entry. That of a plugin has only the attributes that the plugin changed.
    """
    results = [_parse_for_source(entry, entry.source, entry.line_number)]
    plugin_names = dict.fromkeys(edit.source for edit in entry.edits if edit.source != entry.source)
    for plugin_name in plugin_names:
        edits = [edit for edit in entry.edits if edit.source == plugin_name]
        data = _parse_for_source(entry, plugin_name, 0)
        fragments = tuple(
            fragment if fragment.is_reference_only else _restrict_to_edits(fragment, edits)
            for fragment in data.fragments
        )
        results.append(SourceData(plugin_name, fragments, findings=data.findings))
    return results


def _parse_for_source(entry: LdifEntry, source: str, dn_line_number: int) -> SourceData:
    """Parse all of `entry`, but return only the findings and references from the lines of `source`."""
    dn_line = format_ldif_line("dn", entry.dn).removesuffix("\n")
    texts = [dn_line, *(line.text for line in entry.lines)]
    line_numbers = [dn_line_number, *(line.line_number if line.source == source else 0 for line in entry.lines)]
    data = build_source_data(source, [(dn_line_number, texts, line_numbers)])
    return data._replace(
        fragments=tuple(fragment for fragment in data.fragments if fragment.line or not fragment.is_reference_only),
        findings=tuple(finding for finding in data.findings if finding.line),
    )


def _restrict_to_edits(fragment: EntityFragment, edits: list[PluginEdit]) -> EntityFragment:
    """Return a copy of `fragment` with only its ID and the fields that `edits` changed."""
    values: Values = {"ID": (fragment.id,)}
    for attribute in sorted({*edit.attributes for edit in edits}):
        field = FIELDS.get(CANONICAL_NAMES.get(attribute, ""))
        if not field or not fragment.cls.is_a(field.owner) or (isinstance(field, Link) and not field.is_stored):
            continue
        field_values = fragment.values.get(field.name, ())
        if isinstance(field, Link) and field.is_multivalued:
            # Merging takes the union of these links, so the plugin contributes only those on its own lines.
            field_values = tuple(target_id for target_id in field_values if fragment.find_line(field.name, target_id))
        values[field.name] = field_values

    first_line_number = edits[0].line_number
    line_numbers = [line_number or first_line_number for line_number in fragment.lines or ()]
    return EntityFragment(
        fragment.cls,
        fragment.id,
        values,
        fragment.source,
        first_line_number,
        fragment.keys,
        fragment.cells,
        line_numbers,
    )
