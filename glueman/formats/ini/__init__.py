"""The INI format that providers print."""

from glueman.formats.base import Format
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.ini.reader import read_ini
lazy from glueman.formats.ini.writer import render_ini

INI = Format(
    "text/plain",
    render=defer_import(lambda: render_ini),
    read=defer_import(lambda: read_ini),
    suffixes=(".ini",),
    title="INI",
    renders_inline=True,
)
