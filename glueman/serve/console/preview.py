"""The "Try it" pages, which validate pasted provider output or match a pasted job. Nothing is stored or executed."""

import heapq
from collections import Counter
from collections.abc import Callable
from typing import Any

from glueman.checks import collect_findings
from glueman.formats.registry import read_source
from glueman.matching import DEFAULT_RANKING, MatchOptions, compute_deadline, list_ranking_names, match_job
from glueman.model.data import read_package_text
from glueman.model.errors import GluemanError, SourceError
from glueman.model.findings import Report
from glueman.serve.console.findings import group_findings
from glueman.serve.console.realizations import get_format_titles, render_realization
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.responses import get_error_status
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.source_data import SourceData

type _Context = dict[str, Any]

_MAX_PASTED_BYTES = 2**18
_MAX_ROWS = 15
_SOURCE_NAME = "pasted"


def build_output_page(request: PageRequest) -> Page:
    form_context = {
        "example": read_package_text("conf", "demo/mistakes.ini"),
        "format_titles": get_format_titles(is_single_entity=False),
        "class_counts": None,
        "realization": None,
    }
    return _build_form_page(request, "preview-output", form_context, _validate_output)


def build_job_page(request: PageRequest) -> Page:
    form_context = {
        "example": read_package_text("conf", "demo/job.xrsl"),
        "rankings": list_ranking_names(),
        "matches": None,
    }
    return _build_form_page(request, "preview-job", form_context, _match_pasted_job)


def _build_form_page(
    request: PageRequest, template: str, form_context: _Context, evaluate: Callable[[PageRequest], _Context]
) -> Page:
    """Return the form, with the result of `evaluate` if the form was posted."""
    try:
        result_context = evaluate(request) if request.is_post else {}
    except GluemanError as error:
        # The error is shown beside the form, so that the pasted text is not lost.
        return Page(template, {**form_context, "error": str(error)}, get_error_status(error))
    return Page(template, {**form_context, **result_context, "error": None})


def _get_pasted_bytes(request: PageRequest) -> bytes:
    data = request.get_field("text").encode()
    if len(data) > _MAX_PASTED_BYTES:
        raise GluemanError(f"the text exceeds {_MAX_PASTED_BYTES // 1024} kB; for more, use the glueman command")
    return data


def _validate_output(request: PageRequest) -> _Context:
    try:
        source_data = read_source(_get_pasted_bytes(request), _SOURCE_NAME)
    except SourceError as error:
        source_data = SourceData.from_failure(error)
    config = request.service.config
    snapshot = build_snapshot([source_data], config.site)
    format_name = request.get_choice("format", list(get_format_titles(is_single_entity=False)), "xml")
    losses = Report()
    realization = render_realization(snapshot, format_name, config.ldap_level, losses) if len(snapshot) else None
    return {
        "class_counts": Counter(entity.cls.name for entity in snapshot),
        "withheld_count": sum(map(len, snapshot.withheld.values())),
        "realization": realization,
        "finding_groups": group_findings([*collect_findings(snapshot), *losses]),
        "pasted_lines": request.get_field("text").replace("\r\n", "\n").split("\n"),
    }


def _match_pasted_job(request: PageRequest) -> _Context:
    snapshot = request.view.snapshot
    options = MatchOptions(
        vo=request.get_field("vo").strip() or None,
        ranking=request.get_field("ranking", DEFAULT_RANKING),
        strict=bool(request.get_field("strict")),
        limit=_MAX_ROWS,
    )
    job = _get_pasted_bytes(request)
    matches = match_job(snapshot, job, options, source=_SOURCE_NAME, deadline=compute_deadline(snapshot))
    # A requirement counts once for each share that fails it, however many reasons it has there.
    # Unlike a set, a dictionary has a fixed order, which decides between requirements with equal counts.
    failed_requirements = [
        *dict.fromkeys(reason.requirement for reason in refusal.reasons) for refusal in matches.refused
    ]
    # The shares with the fewest reasons show best what to change in the job.
    closest_refusals = heapq.nsmallest(_MAX_ROWS, matches.refused, key=lambda refusal: len(refusal.reasons))
    return {
        "matches": matches,
        "refusal_counts": Counter(failed_requirements).most_common(_MAX_ROWS),
        "closest_refusals": closest_refusals,
    }
