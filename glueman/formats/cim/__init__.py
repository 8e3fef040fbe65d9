"""The GLUE model as CIM classes and instances, written as MOF or CIM-XML."""

from collections.abc import Iterable
from itertools import islice

from glueman.formats.base import Format, Preview
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.cim.mof import generate_mof_schema, render_mof


def _omit_classes(chunks: Iterable[str], _is_single_entity: bool) -> Preview:
    """Return a preview of `chunks` without the first one, which holds all class declarations."""
    return Preview(islice(chunks, 1, None), "The classes are not shown.")


MOF = Format(
    "text/x-mof",
    render=defer_import(lambda: render_mof),
    schema=defer_import(lambda: generate_mof_schema),
    title="MOF",
    preview=_omit_classes,
)
