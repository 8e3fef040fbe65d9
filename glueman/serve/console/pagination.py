"""Selection of one page of a long list, by the request's `page` field."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from glueman.serve.console.request import PageRequest

_DEFAULT_PAGE_SIZE = 25


class Pagination[T](NamedTuple):
    rows: Sequence[T]
    """The rows of the current page."""
    page_number: int
    page_size: int
    total: int
    is_total_exact: bool = True
    """If False, the list has more than `total` rows."""

    @property
    def offset(self) -> int:
        return (self.page_number - 1) * self.page_size

    @property
    def page_count(self) -> int:
        return _count_pages(self.total, self.page_size)


def paginate_rows[T](request: PageRequest, rows: Sequence[T], page_size: int = _DEFAULT_PAGE_SIZE) -> Pagination[T]:
    # A list may shrink between two requests, so a number beyond the end selects the last page.
    page_number = min(request.get_positive_integer("page"), _count_pages(len(rows), page_size))
    offset = (page_number - 1) * page_size
    return Pagination(rows[offset : offset + page_size], page_number, page_size, len(rows))


def paginate_lazily[T](request: PageRequest, rows: Iterable[T]) -> Pagination[T]:
    """Return the requested page of `rows`, reading only one row beyond it."""
    end = request.get_positive_integer("page") * _DEFAULT_PAGE_SIZE
    first_rows = list(islice(rows, end + 1))
    return paginate_rows(request, first_rows[:end])._replace(is_total_exact=len(first_rows) <= end)


def _count_pages(row_count: int, page_size: int) -> int:
    return max(1, math.ceil(row_count / page_size))
