"""WLCG's storage resource report (SRR) and compute resource report (CRR)."""

from glueman.formats.base import Format
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.wlcg.crr import render_crr
lazy from glueman.formats.wlcg.srr_reader import read_srr
lazy from glueman.formats.wlcg.srr_writer import render_srr

SRR = Format(
    "application/json",
    render=defer_import(lambda: render_srr),
    read=defer_import(lambda: read_srr),
    title="SRR",
    download_suffix=".srr.json",
    supports_single_entity=False,
)
CRR = Format(
    "application/json",
    render=defer_import(lambda: render_crr),
    title="CRR",
    download_suffix=".crr.json",
    supports_single_entity=False,
)
