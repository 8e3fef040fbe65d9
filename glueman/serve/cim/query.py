"""A recursive descent parser for SELECT statements in WQL and CQL, and for the bare conditions of FQL.

The grammar, in which keywords ignore case:

    statement = SELECT column {"," column} FROM class [[AS] alias] [WHERE condition]
    condition = term {OR term}
    term      = factor {AND factor}
    factor    = NOT factor | "(" condition ")" | predicate
    predicate = operand [comparison operand | IS [NOT] NULL | [NOT] LIKE pattern | [NOT] ISA class]

Names and types are checked during parsing, and the result is a filter tree.
"""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from glueman.formats.cim.classes import CimClass, CimProperty, Namespace, Reference, ValueProperty
from glueman.model.errors import quote_excerpt
from glueman.model.limits import MAX_NESTING_DEPTH, MAX_QUERY_SECONDS
from glueman.serve.cim.call import format_unknown_property, require_class
from glueman.serve.cim.comparisons import Comparable, Literal, build_comparison, get_kind
from glueman.serve.cim.errors import CimError, InvalidQueryError, Status
from glueman.serve.cim.like import (
    MAX_PATTERN_CHARACTERS,
    Atom,
    build_like_filter,
    parse_cql_pattern,
    parse_wql_pattern,
)
from glueman.serve.cim.query_filters import (
    MATCH_ALL,
    MATCH_NONE,
    Condition,
    HasValue,
    IsA,
    ReferenceMatches,
    build_condition,
    build_conjunction,
    build_disjunction,
)
from glueman.serve.cim.query_tokens import Tokenizer
from glueman.snapshot.filters import Filter, TimeLimited

MAX_QUERY_CHARACTERS = 2**20


class _Language(NamedTuple):
    has_backslash_escapes: bool
    parse_pattern: Callable[[str], list[Atom]]


_WQL = _Language(has_backslash_escapes=True, parse_pattern=parse_wql_pattern)
_CQL = _Language(has_backslash_escapes=False, parse_pattern=parse_cql_pattern)
_FQL = _Language(has_backslash_escapes=True, parse_pattern=parse_cql_pattern)
_QUERY_LANGUAGES = frozendict({"WQL": _WQL, "DMTF:CQL": _CQL, "CQL": _CQL, "CIM:CQL": _CQL})
_FILTER_LANGUAGES = frozendict({"DMTF:FQL": _FQL, **_QUERY_LANGUAGES})
_COMPARISON_SYMBOLS = ("=", "<>", "!=", "<", "<=", ">", ">=")
_CLAUSE_KEYWORDS = ("WHERE", "ORDER", "GROUP", "JOIN")


class Query(NamedTuple):
    cls: CimClass
    property_names: frozenset[str] | None
    """The selected properties in lower case, or None for all."""
    where: Filter | None


class _Column(NamedTuple):
    """An item of the SELECT list. It is resolved after FROM has named the class."""

    prefix: str | None
    name: str
    offset: int


class _PropertyPath(NamedTuple):
    """An operand that is a name."""

    role: Reference | None
    """The end of an association that the operand refers to, or None for the selected instance."""
    prop: ValueProperty | None
    """None if the operand is that instance itself."""


type _Operand = _PropertyPath | Literal


def parse_query(namespace: Namespace, language_name: str, text: str) -> Query:
    """Parse the SELECT statement `text`, or raise CimError. The time limit for evaluating it starts now."""
    return _Parser(namespace, _get_language(language_name, _QUERY_LANGUAGES), text).parse_statement()


def parse_filter(namespace: Namespace, cls: CimClass, language_name: str, text: str) -> Filter:
    """Parse `text`, a condition on instances of `cls`, or raise CimError. The time limit starts now."""
    return _Parser(namespace, _get_language(language_name, _FILTER_LANGUAGES), text).parse_filter(cls)


def _get_language(name: str, languages: Mapping[str, _Language]) -> _Language:
    language = languages.get(name.strip().upper())
    if language is None:
        raise CimError(
            Status.QUERY_LANGUAGE_NOT_SUPPORTED,
            f"unsupported query language {quote_excerpt(name)}; choose from {', '.join(languages)}",
        )
    return language


class _Parser:
    def __init__(self, namespace: Namespace, language: _Language, text: str) -> None:
        if len(text) > MAX_QUERY_CHARACTERS:
            raise InvalidQueryError(f"the query is longer than {MAX_QUERY_CHARACTERS} characters", MAX_QUERY_CHARACTERS)
        self._namespace = namespace
        self._language = language
        self._tokens = Tokenizer(text, language.has_backslash_escapes)
        self._deadline = time.monotonic() + MAX_QUERY_SECONDS
        # The lower-case names of the selected instance. Its class name and alias are added when they are parsed.
        self._instance_names = {"__this"}

    def parse_statement(self) -> Query:
        tokens = self._tokens
        tokens.expect("SELECT")
        columns = [self._parse_column()]
        while tokens.accept(","):
            columns.append(self._parse_column())
        tokens.expect("FROM")
        cls = self._parse_from_clause()
        property_names = frozenset(self._resolve_column(cls, column) for column in columns)
        where = self.parse_filter(cls) if tokens.accept("WHERE") else None
        tokens.expect_kind("end", expected="WHERE or the end")
        return Query(cls, None if "*" in property_names else property_names, where)

    def parse_filter(self, cls: CimClass) -> Filter:
        """Parse the rest of the text as a condition on instances of `cls`."""
        self._instance_names.add(cls.name.lower())
        condition = self._parse_condition(cls, depth=0)
        self._tokens.expect_kind("end", expected="AND, OR or the end")
        return TimeLimited(condition.is_true, self._deadline)

    def _require_class(self, name: str) -> CimClass:
        return require_class(self._namespace, name, Status.INVALID_QUERY)

    def _parse_from_clause(self) -> CimClass:
        tokens = self._tokens
        cls = self._require_class(tokens.expect_kind("word", expected="a class").text)
        self._instance_names.add(cls.name.lower())
        has_bare_alias = tokens.lookahead.kind == "word" and tokens.lookahead.text.upper() not in _CLAUSE_KEYWORDS
        if tokens.accept("AS") or has_bare_alias:
            self._instance_names.add(tokens.expect_kind("word", expected="an alias").text.lower())
        return cls

    def _parse_column(self) -> _Column:
        offset = self._tokens.lookahead.offset
        name = self._parse_column_name()
        if name != "*" and self._tokens.accept("."):
            return _Column(prefix=name, name=self._parse_column_name(), offset=offset)
        return _Column(prefix=None, name=name, offset=offset)

    def _parse_column_name(self) -> str:
        tokens = self._tokens
        if tokens.lookahead.text.upper() == "FROM":
            raise tokens.create_syntax_error("a property or *")
        return tokens.accept("*") or tokens.expect_kind("word", expected="a property or *").text

    def _resolve_column(self, cls: CimClass, column: _Column) -> str:
        """Return the lower-case name of the property of `cls` that `column` selects, or "*"."""
        if column.prefix and column.prefix.lower() not in self._instance_names:
            raise InvalidQueryError(
                f"{quote_excerpt(column.prefix)} is neither the class in FROM nor its alias", column.offset
            )
        if column.name == "*":
            return "*"
        return _require_property(cls, column.name, column.offset).name.lower()

    def _parse_condition(self, cls: CimClass, depth: int) -> Condition:
        terms = [self._parse_term(cls, depth)]
        while self._tokens.accept("OR"):
            terms.append(self._parse_term(cls, depth))
        return build_disjunction(terms, self._deadline)

    def _parse_term(self, cls: CimClass, depth: int) -> Condition:
        factors = [self._parse_factor(cls, depth)]
        while self._tokens.accept("AND"):
            factors.append(self._parse_factor(cls, depth))
        return build_conjunction(factors, self._deadline)

    def _parse_factor(self, cls: CimClass, depth: int) -> Condition:
        offset = self._tokens.lookahead.offset
        prefix = self._tokens.accept("NOT", "(")
        if prefix is None:
            try:
                return self._parse_predicate(cls)
            except ValueError as error:
                raise InvalidQueryError(str(error), offset) from None
        if depth == MAX_NESTING_DEPTH:
            raise InvalidQueryError(f"conditions are nested more than {MAX_NESTING_DEPTH} levels deep", offset)
        if prefix == "NOT":
            return self._parse_factor(cls, depth + 1).negate()
        condition = self._parse_condition(cls, depth + 1)
        self._tokens.expect(")")
        return condition

    def _parse_predicate(self, cls: CimClass) -> Condition:
        """Parse one predicate. Raise ValueError for a type error, which the caller reports at the first operand."""
        left = self._parse_operand(cls)
        symbol = self._tokens.accept(*_COMPARISON_SYMBOLS)
        if symbol is None:
            return _apply_to_role(self._parse_unary_predicate(left), left)
        right = self._parse_operand(cls)
        condition = build_comparison(_get_comparable(left), symbol, _get_comparable(right))
        return _apply_to_role(condition, left, right)

    def _parse_unary_predicate(self, operand: _Operand) -> Condition:
        """Parse the IS, LIKE or ISA test that follows `operand`. A boolean operand needs none."""
        tokens = self._tokens
        if tokens.accept("IS"):
            is_negated = tokens.accept("NOT") is not None
            tokens.expect("NULL")
            not_null = build_condition(_build_not_null_filter(operand))
            return not_null if is_negated else not_null.negate()

        is_negated = tokens.accept("NOT") is not None
        keyword = tokens.accept("LIKE", "ISA")
        if keyword:
            condition = self._parse_like(operand) if keyword == "LIKE" else self._parse_isa(operand)
            return condition.negate() if is_negated else condition
        if is_negated:
            raise tokens.create_syntax_error("LIKE or ISA")

        value = _get_comparable(operand)
        if get_kind(value) != "boolean":
            raise tokens.create_syntax_error("a comparison, LIKE, IS or ISA")
        return build_comparison(value, "=", Literal("boolean", "TRUE"))

    def _parse_like(self, operand: _Operand) -> Condition:
        prop = _get_comparable(operand)
        pattern = self._tokens.expect_kind("string", expected="a quoted pattern").text
        if isinstance(prop, Literal) or prop.type != "string":
            raise ValueError("the left operand of LIKE must be a string property")
        if len(pattern) > MAX_PATTERN_CHARACTERS:
            raise ValueError(f"the pattern is longer than {MAX_PATTERN_CHARACTERS} characters")
        if prop.field.type.kind == "closed":
            # The values of a closed enumeration are stored in lower case.
            pattern = pattern.lower()
        atoms = self._language.parse_pattern(pattern)
        return build_condition(build_like_filter(prop.field, atoms), HasValue(prop.field))

    def _parse_isa(self, operand: _Operand) -> Condition:
        if isinstance(operand, Literal) or operand.prop:
            raise ValueError("the left operand of ISA must be the selected class, its alias, __THIS or a reference")
        cls = self._require_class(self._tokens.expect_kind("word", "string", expected="a class").text)
        return build_condition(IsA(cls.model))

    def _parse_operand(self, cls: CimClass) -> _Operand:
        tokens = self._tokens
        keyword = tokens.accept("TRUE", "FALSE", "NULL")
        if keyword:
            return Literal("null" if keyword == "NULL" else "boolean", keyword)
        if tokens.accept("DATETIME"):
            tokens.expect("(")
            token = tokens.expect_kind("string", expected="a quoted datetime")
            tokens.expect(")")
            return Literal("string", token.text)
        if tokens.lookahead.kind in ("number", "string"):
            token = tokens.consume()
            return Literal(token.kind, token.text)
        return self._parse_property_path(cls)

    def _parse_property_path(self, cls: CimClass) -> _PropertyPath:
        tokens = self._tokens
        name = tokens.lookahead.text
        # A property takes precedence over an alias of the same name.
        if name.lower() in self._instance_names and not cls.find_property(name):
            tokens.consume()
            if not tokens.accept(".", "::"):
                return _PropertyPath(role=None, prop=None)
        prop = self._parse_property(cls)
        if isinstance(prop, ValueProperty):
            return _PropertyPath(role=None, prop=prop)
        end_property = self._parse_property(prop.target) if tokens.accept(".") else None
        return _PropertyPath(role=prop, prop=end_property if isinstance(end_property, ValueProperty) else None)

    def _parse_property(self, cls: CimClass) -> CimProperty:
        """Parse a property of `cls`, or Subclass::Property, which is NULL in the instances of other classes."""
        token = self._tokens.expect_kind("word", expected="a property or a value")
        if not self._tokens.accept("::"):
            return _require_property(cls, token.text, token.offset)
        scope = self._require_class(token.text)
        if not scope.model.is_related_to(cls.model):
            raise ValueError(f"{scope.name} is neither a subclass nor a superclass of {cls.name}")
        token = self._tokens.expect_kind("word", expected="a property")
        return _require_property(scope, token.text, token.offset)


def _require_property(cls: CimClass, name: str, offset: int) -> CimProperty:
    prop = cls.find_property(name)
    if prop is None:
        raise InvalidQueryError(format_unknown_property(cls, name), offset)
    return prop


def _get_comparable(operand: _Operand) -> Comparable:
    if isinstance(operand, Literal):
        return operand
    if operand.prop is None:
        raise ValueError("an instance has no value to compare; add one of its properties, such as .ID")
    return operand.prop


def _build_not_null_filter(operand: _Operand) -> Filter:
    if isinstance(operand, Literal):
        return MATCH_NONE if operand.kind == "null" else MATCH_ALL
    return HasValue(operand.prop.field) if operand.prop else MATCH_ALL


def _apply_to_role(condition: Condition, *operands: _Operand) -> Condition:
    """Make `condition` test the end of an association that `operands` refer to, if they refer to one."""
    roles = {operand.role for operand in operands if isinstance(operand, _PropertyPath)}
    if len(roles) > 1:
        raise ValueError("the two ends of an association cannot be compared with each other")
    role = next(iter(roles), None)
    if role is None:
        return condition
    return Condition(ReferenceMatches(role.name, condition.is_true), ReferenceMatches(role.name, condition.is_false))
