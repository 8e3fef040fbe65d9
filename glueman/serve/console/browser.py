"""The browser page, which searches, filters, sorts and paginates entities."""

import time
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from glueman.formats.registry import list_format_names
from glueman.model.classes import ENTITY, ENTITY_CLASSES, Attribute, Field, GlueClass, find_class
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.serve.console.listing import LazyListing
from glueman.serve.console.pagination import Pagination, paginate_lazily, paginate_rows
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.view import ConsoleView
from glueman.serve.responses import get_error_status
from glueman.snapshot.paths import AttributePath, parse_path
from glueman.snapshot.query import CompiledQuery, Query, split_comma_separated

_DEFAULT_COLUMN_COUNT = 5
_MAX_COLUMNS = 20
_MAX_SEARCH_WORDS = 10
_COLUMN_SAMPLE_SIZE = 20
_MAX_AUTO_COUNT_ENTITIES = 1000
"""A search among more entities counts its matches only if the request has `count`."""


class Column(NamedTuple):
    name: str
    field: Field | None
    """None for an extension."""

    @property
    def is_number(self) -> bool:
        return self.field is not None and self.field.type.is_number

    @property
    def description(self) -> str:
        return self.field.description if isinstance(self.field, Attribute) else ""


def build_browser_page(request: PageRequest) -> Page:
    """Return the search form with its results, or with the error message if the query is invalid."""
    form_context = {
        "class_counts": _count_entities_by_class(request.view.get_class_sizes()),
        "cls": find_class(request.get_field("class")) or ENTITY,
    }
    try:
        results_context = _run_search(request)
    except GluemanError as error:
        return Page("browse", {**form_context, "error": str(error)}, get_error_status(error))
    return Page("browse", {**form_context, **results_context, "error": None})


def list_download_formats() -> list[str]:
    return ["csv", *list_format_names(), "table"]


def parse_query(request: PageRequest) -> Query:
    conditions = tuple(text.strip() for text in request.get_fields("where") if text.strip())
    attributes = split_comma_separated(request.get_fields("attributes"))
    sort = split_comma_separated(request.get_fields("sort"))
    if len(attributes) + len(sort) > _MAX_COLUMNS:
        raise GluemanError(
            f"attributes and sort may name at most {_MAX_COLUMNS} columns; for more, use /glue2 or `glueman query`"
        )
    return Query(request.get_field("class", ENTITY.name), conditions, attributes, sort)


def parse_search_words(request: PageRequest) -> tuple[str, ...]:
    """Return the distinct words of the field `q`, case-folded."""
    # NUL separates the texts in the search index.
    text = request.get_field("q").replace("\0", " ").casefold()
    words = tuple(dict.fromkeys(text.split()))
    if len(words) > _MAX_SEARCH_WORDS:
        raise GluemanError(f"the search has {len(words)} words; expected at most {_MAX_SEARCH_WORDS}")
    return words


def _count_entities_by_class(class_sizes: Mapping[GlueClass, int]) -> dict[GlueClass, int]:
    """Return the entity count, including subclasses, of each class that the form offers."""
    counts = {}
    for cls in (ENTITY, *ENTITY_CLASSES):
        sizes = [size for size in map(class_sizes.get, cls.concrete_classes) if size]
        # A base class whose entities all belong to one subclass would only duplicate that subclass.
        if cls is ENTITY or class_sizes.get(cls) or len(sizes) > 1:
            counts[cls] = sum(sizes)
    return counts


def _run_search(request: PageRequest) -> dict[str, Any]:
    """Return the template context for the table of results."""
    view = request.view
    query = parse_query(request)
    words = parse_search_words(request)
    compiled_query = CompiledQuery(query, time.monotonic() + MAX_QUERY_SECONDS)
    listing = LazyListing(compiled_query, view.snapshot, view.search_indexes, words)
    pagination = _paginate_listing(request, listing, is_filtered=bool(query.conditions or words))
    paths = _select_column_paths(view, compiled_query)
    getters = [compiled_query.make_getter(view.snapshot, path) for path in paths]
    return {
        "pagination": pagination,
        "columns": [_create_column(path) for path in paths],
        "rows": [(entity, [getter(entity) for getter in getters]) for entity in pagination.rows],
        "download_formats": list_download_formats(),
        "has_withheld_entities": any(view.snapshot.withheld.values()),
    }


def _paginate_listing(request: PageRequest, listing: LazyListing, is_filtered: bool) -> Pagination[Entity]:
    if not is_filtered:
        return paginate_lazily(request, listing)._replace(total=listing.unfiltered_count, is_total_exact=True)
    if listing.unfiltered_count <= _MAX_AUTO_COUNT_ENTITIES or request.get_field("count"):
        return paginate_rows(request, list(listing))
    return paginate_lazily(request, listing)


def _create_column(path: AttributePath) -> Column:
    field = path.fields[0]
    return Column(path.name, field if isinstance(field, Field) else None)


def _select_column_paths(view: ConsoleView, query: CompiledQuery) -> list[AttributePath]:
    """Return the selected or default columns, followed by the paths that `query` filters or sorts by."""
    referenced_paths = query.get_referenced_paths()
    leading_paths = query.selected_paths
    if not leading_paths:
        leading_paths = [parse_path(query.cls, name) for name in _select_default_attributes(view, query.cls)]
    paths_by_name = {path.name: path for path in leading_paths}
    paths_by_name |= {path.name: path for path in referenced_paths if path.name not in paths_by_name}
    # The template always shows ID and Name.
    return [path for name, path in paths_by_name.items() if name not in ("ID", "Name")][:_MAX_COLUMNS]


def _select_default_attributes(view: ConsoleView, cls: GlueClass) -> list[str]:
    """Return the attributes that best distinguish the entities of `cls`, in the order of the model.

    The sample is the first entities of the class, whatever the query, so that all its pages have the same columns.
    """
    listing = LazyListing(CompiledQuery(Query(cls.name)), view.snapshot, view.search_indexes, ())
    sample = list(islice(listing, _COLUMN_SAMPLE_SIZE))
    distinct_counts = {
        name: len({entity.values[name] for entity in sample if name in entity.values})
        for name in cls.attributes
        if name not in ENTITY.attributes
    }
    names = [name for name, count in distinct_counts.items() if count]
    ranked_names = sorted(names, key=lambda name: (name not in cls.required_attribute_names, -distinct_counts[name]))
    best_names = ranked_names[:_DEFAULT_COLUMN_COUNT]
    return [name for name in names if name in best_names]
