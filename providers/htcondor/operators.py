"""ClassAd's operators and functions, on values. A type error is raised as a Python exception."""

import math
import operator
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .syntax import ERROR, UNDEFINED, Special, Value

type _Function = Callable[..., Any]

NOW = int(time.time())
"""The value of `time()`. It is the same in all expressions, so that equal policies stay equal."""
ORDER_OPERATORS = frozendict(
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
)
_REGEX_FLAGS = frozendict(i=re.IGNORECASE, m=re.MULTILINE, s=re.DOTALL, x=re.VERBOSE)


def convert_to_logical(value: Value) -> Value:
    """Return true, false, undefined or error."""
    if isinstance(value, int | float):
        return bool(value)
    return UNDEFINED if value is UNDEFINED else ERROR


def _apply_logical(dominant_value: bool, left: Value, right: Value) -> Value:
    """Apply `||` if `dominant_value` is true, and else `&&`."""
    left = convert_to_logical(left)
    right = convert_to_logical(right)
    if left is dominant_value or left is ERROR:
        return left
    return left if right is (not dominant_value) else right


def _is_identical(left: Value, right: Value) -> bool:
    return type(left) is type(right) and left == right


def _compare_values(compare: _Function, left: Value, right: Value) -> Any:
    if isinstance(left, str) and isinstance(right, str):
        return compare(left.lower(), right.lower())
    return _apply_numeric(compare, left, right)


def _apply_numeric(function: _Function, *operands: Value) -> Any:
    return function(*operands) if all(isinstance(operand, int | float) for operand in operands) else ERROR


def _divide_numbers(dividend: float, divisor: float) -> float:
    is_real = isinstance(dividend, float) or isinstance(divisor, float)
    return dividend / divisor if is_real else int(dividend / divisor)


def _compute_remainder(dividend: int, divisor: int) -> int:
    return int(math.fmod(operator.index(dividend), operator.index(divisor)))


def _quantize_amount(amount: float, steps: float | tuple[float, ...]) -> float:
    """Return the first of `steps` that is at least `amount`, or else a multiple of the last."""
    if isinstance(steps, tuple):
        return next((step for step in steps if step >= amount), _quantize_amount(amount, steps[-1] if steps else 0))
    return type(amount)(math.ceil(amount / steps)) * steps if steps else amount


def _format_value(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.15E}" if value else "0.0"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _concatenate_values(*values: Value) -> Value:
    return next((value for value in values if isinstance(value, Special)), "".join(map(_format_value, values)))


def _split_list(text: str, delimiters: str = ", ") -> tuple[str, ...]:
    items = re.split(f"[{re.escape(delimiters)}]", text)
    return tuple(filter(None, map(str.strip, items)))


def _search_pattern(pattern: str, text: str, options: str = "") -> re.Match[str] | None:
    flags = sum(flag for letter, flag in _REGEX_FLAGS.items() if letter in options.lower())
    return re.search(pattern, text, flags)


def _expand_match(pattern: str, text: str, template: str, options: str = "") -> str:
    match = _search_pattern(pattern, text, options)
    return re.sub(r"\\(\d)", lambda reference: match[int(reference[1])] or "", template) if match else ""


def _get_substring(text: str, offset: int, length: int | None = None) -> str:
    return str.__getitem__(text, slice(offset, None))[:length]


def _compare_strings(left: Value, right: Value, normalize: Callable[[str], str] = str) -> int:
    left = normalize(_format_value(left))
    right = normalize(_format_value(right))
    return (left > right) - (left < right)


def _is_member(item: Value, items: tuple[Value, ...]) -> bool:
    return any(_compare_values(operator.eq, item, other) is True for other in tuple.__iter__(items))


def _is_list_member(normalize: Callable[[str], str], item: Value, text: Value, delimiters: str = ", ") -> Value:
    if item is UNDEFINED and text is UNDEFINED:
        return UNDEFINED
    item = "" if item is UNDEFINED else item
    text = "" if text is UNDEFINED else text
    if not (isinstance(item, str) and isinstance(text, str)):
        return ERROR
    return normalize(item) in _split_list(normalize(text), delimiters)


def _reduce_numbers(function: _Function, items: tuple[Any, ...]) -> Any:
    numbers = [item for item in tuple.__iter__(items) if item is not UNDEFINED]
    if not numbers:
        return 0 if function is sum else UNDEFINED
    result = _apply_numeric(lambda *_: function(numbers), *numbers)
    return float(result) if float in map(type, numbers) else result


def _make_strict(function: _Function, undefined_result: Value = UNDEFINED) -> _Function:
    """Return `function` with the rule that an operand that is error or undefined decides the result."""

    def call_function(*operands: Value) -> Any:
        if ERROR in operands:
            return ERROR
        return undefined_result if UNDEFINED in operands else function(*operands)

    return call_function


_ARITHMETIC: dict[str, _Function] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide_numbers,
    "%": _compute_remainder,
    "unary-": operator.neg,
    "unary+": operator.pos,
    "unary!": operator.not_,
}
_STRICT_FUNCTIONS: dict[str, _Function] = {
    **{name: partial(_apply_numeric, function) for name, function in _ARITHMETIC.items()},
    **{name: partial(_compare_values, function) for name, function in ORDER_OPERATORS.items()},
    **{function.__name__: partial(_reduce_numbers, function) for function in (min, max, sum)},
    "[]": lambda items, index: tuple.__getitem__(items, index) if index >= 0 else ERROR,
    "int": lambda value: int(float(value)),
    "real": float,
    "string": _format_value,
    "size": len,
    "member": _is_member,
    "tolower": lambda value: _format_value(value).lower(),
    "toupper": lambda value: _format_value(value).upper(),
    "substr": _get_substring,
    "strcmp": _compare_strings,
    "stricmp": partial(_compare_strings, normalize=str.lower),
    "regexp": lambda *operands: bool(_search_pattern(*operands)),
    "regexps": _expand_match,
    "stringlistsintersect": lambda left, right: not set(_split_list(left)).isdisjoint(_split_list(right)),
}
_FUNCTIONS_REJECTING_UNDEFINED: dict[str, _Function] = {
    "floor": lambda value: math.floor(float(value)),
    "ceiling": lambda value: math.ceil(float(value)),
    "round": lambda value: round(float(value)),
    "quantize": _quantize_amount,
    "split": _split_list,
    "splitusername": lambda name: str.partition(name, "@")[::2],
}
FUNCTIONS: frozendict[str, _Function] = frozendict(
    {
        **{name: _make_strict(function) for name, function in _STRICT_FUNCTIONS.items()},
        **{name: _make_strict(function, ERROR) for name, function in _FUNCTIONS_REJECTING_UNDEFINED.items()},
        "&&": partial(_apply_logical, False),
        "||": partial(_apply_logical, True),
        "=?=": _is_identical,
        "=!=": lambda left, right: not _is_identical(left, right),
        "?:": lambda value, default: default if value is UNDEFINED else value,
        "{}": lambda *items: items,
        "isundefined": lambda value: value is UNDEFINED,
        "iserror": lambda value: value is ERROR,
        "isboolean": lambda value: type(value) is bool,
        "isinteger": lambda value: type(value) is int,
        "isreal": lambda value: type(value) is float,
        "isstring": lambda value: type(value) is str,
        "islist": lambda value: type(value) is tuple,
        "stringlistmember": partial(_is_list_member, str),
        "stringlistimember": partial(_is_list_member, str.lower),
        "strcat": _concatenate_values,
        "debug": lambda value: value,
        "time": lambda: NOW,
    }
)
