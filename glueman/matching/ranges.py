"""Sets of numeric ranges, in which a job states the amounts that it accepts."""

import math
from typing import NamedTuple, Self


class RangeSet(NamedTuple):
    """A union of closed intervals."""

    intervals: tuple[tuple[float, float], ...]

    @classmethod
    def from_bounds(cls, low: float, high: float = math.inf) -> Self:
        return cls(((low, high),))

    @property
    def minimum(self) -> float:
        return min(low for low, _ in self.intervals)

    @property
    def maximum(self) -> float:
        return max(high for _, high in self.intervals)

    def divide_by(self, divisor: float) -> RangeSet:
        return RangeSet(tuple((low / divisor, high / divisor) for low, high in self.intervals))

    def multiply_by(self, factor: float) -> RangeSet:
        return RangeSet(tuple((low * factor, high * factor) for low, high in self.intervals))

    def overlaps_interval(self, lower_bound: float, upper_bound: float) -> bool:
        return any(max(low, lower_bound) <= min(high, upper_bound) for low, high in self.intervals)
