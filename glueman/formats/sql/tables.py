"""The tables as SQLAlchemy metadata, derived from the model. realizations/sql/mapping.toml describes them."""

from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, registry
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import DDLCompiler
from sqlalchemy.types import TypeEngine

from glueman.model.classes import ENTITY, ENTITY_CLASSES, Attribute, Field, GlueClass, Link
from glueman.model.data import load_package_toml
from glueman.model.entity import EXTENSIONS_KEY
from glueman.model.values import ValueType

MAPPING = load_package_toml("realizations", "sql/mapping.toml")
_TEXT_TYPE = sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql")
_ID_TYPE = sa.Text().with_variant(sa.String(MAPPING["mysql"]["max_id_characters"]), "mysql")
_UINT64_TYPE = (
    sa.BigInteger().with_variant(sa.Numeric(20), "postgresql").with_variant(mysql.BIGINT(unsigned=True), "mysql")
)
# The default collation is case-insensitive, so it would treat urn:a and urn:A as the same key.
_MYSQL_TABLE_OPTIONS: frozendict[str, Any] = frozendict(
    mysql_engine="InnoDB", mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin"
)


class TableMapping(NamedTuple):
    """A table, and the data of class `cls` that it stores."""

    table: sa.Table
    cls: GlueClass
    attributes: tuple[Attribute, ...] = ()
    """For a class table, the columns after ID and Class."""
    field: Field | str | None = None
    """For a list table, which has one row per value: the attribute, the link, or `EXTENSIONS`."""


@cache
def get_table_mappings(dialect: str) -> list[TableMapping]:
    """Return all tables for `dialect`, each after the tables that its foreign keys refer to."""
    builder = _SchemaBuilder(dialect)
    return [*builder.map_class(cls) for cls in ENTITY_CLASSES]


@cache
def load_dialect(name: str) -> sa.Dialect:
    # Other parameter styles would double each % in a literal.
    dialect: sa.Dialect = registry.load(name)(paramstyle="named")
    return dialect


class _InlineIndex(sa.schema.ColumnCollectionConstraint):
    """An index that is declared inside CREATE TABLE, because MySQL has no CREATE INDEX IF NOT EXISTS."""


@compiles(_InlineIndex)
def _compile_inline_index(index: _InlineIndex, compiler: DDLCompiler, **_options: Any) -> str:
    column_names = ", ".join(compiler.preparer.format_column(column) for column in index.columns)
    return f"INDEX ({column_names})"


def _get_column_type(value_type: ValueType) -> TypeEngine[Any]:
    match value_type.kind:
        case "integer":
            return _UINT64_TYPE if value_type.maximum >= 2**63 else sa.BigInteger()
        case "real":
            return sa.Double()
        case "time":
            return sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
        case _:
            return _TEXT_TYPE


class _SchemaBuilder:
    """Defines the tables for one dialect. A superclass must be mapped before its subclasses."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._metadata = sa.MetaData()
        self._reserved_words = load_dialect(dialect).identifier_preparer.reserved_words
        self._class_tables: dict[GlueClass, sa.Table] = {}

    def map_class(self, cls: GlueClass) -> list[TableMapping]:
        """Return the class table of `cls`, followed by its list tables."""
        is_top_class = cls.top is cls
        # Entity has no table, so each top class stores the attributes that it inherits.
        attributes_by_name = cls.attributes if is_top_class else cls.own_attributes
        attributes = [attribute for attribute in attributes_by_name.values() if attribute.name != "ID"]
        single_valued = tuple(attribute for attribute in attributes if not attribute.is_multivalued)

        mappings = [self._map_single_valued(cls, single_valued)]
        mappings += [self._map_multivalued(cls, attribute) for attribute in attributes if attribute.is_multivalued]
        if is_top_class:
            mappings.append(self._map_extensions(cls))
        mappings += [self._map_link(cls, link) for link in cls.own_links.values() if link.is_stored]
        return mappings

    def _map_single_valued(self, cls: GlueClass, attributes: tuple[Attribute, ...]) -> TableMapping:
        columns = [self._create_column("Class", _TEXT_TYPE)] if cls.top is cls else []
        for attribute in attributes:
            column_type = _get_column_type(attribute.type)
            columns.append(self._create_column(attribute.name, column_type, is_nullable=not attribute.is_required))
        superclass = None if cls.parent is ENTITY else cls.parent
        table = self._create_table(cls.name, superclass, *columns)
        self._class_tables[cls] = table
        return TableMapping(table, cls, attributes)

    def _map_multivalued(self, cls: GlueClass, attribute: Attribute) -> TableMapping:
        column = self._create_column("Value", _get_column_type(attribute.type))
        table = self._create_list_table(f"{cls.name}_{attribute.name}", cls, column)
        return TableMapping(table, cls, field=attribute)

    def _map_extensions(self, cls: GlueClass) -> TableMapping:
        columns = [self._create_column(name, _TEXT_TYPE) for name in ("LocalID", "Key", "Value")]
        table = self._create_list_table(f"{cls.name}_{EXTENSIONS_KEY}", cls, *columns)
        return TableMapping(table, cls, field=EXTENSIONS_KEY)

    def _map_link(self, cls: GlueClass, link: Link) -> TableMapping:
        # There is no foreign key, because either end may be published elsewhere.
        name = f"{cls.name}_{link.name.removesuffix('ID')}"
        table = self._create_list_table(name, None, self._create_column("TargetID", _ID_TYPE))
        if self._dialect == "mysql":
            table.append_constraint(_InlineIndex("TargetID"))
        else:
            sa.Index(self._make_identifier(f"{name}_target"), table.c.TargetID)  # Attaches itself to `table`.
        return TableMapping(table, cls, field=link)

    def _create_table(self, name: str, referenced_class: GlueClass | None, *columns: sa.Column[Any]) -> sa.Table:
        """Return a table with an ID column, which refers to the table of `referenced_class`, and then `columns`."""
        foreign_keys = [sa.ForeignKey(self._class_tables[referenced_class].c.ID)] if referenced_class else []
        id_column = self._create_column("ID", _ID_TYPE, *foreign_keys, is_primary_key=True)
        return sa.Table(self._make_identifier(name), self._metadata, id_column, *columns, **_MYSQL_TABLE_OPTIONS)

    def _create_list_table(self, name: str, referenced_class: GlueClass | None, *columns: sa.Column[Any]) -> sa.Table:
        position_column = self._create_column("Position", sa.Integer(), is_primary_key=True)
        return self._create_table(name, referenced_class, position_column, *columns)

    def _create_column(
        self,
        name: str,
        column_type: TypeEngine[Any],
        *foreign_keys: sa.ForeignKey,
        is_nullable: bool = False,
        is_primary_key: bool = False,
    ) -> sa.Column[Any]:
        return sa.Column(
            self._make_identifier(name),
            column_type,
            *foreign_keys,
            nullable=is_nullable,
            primary_key=is_primary_key,
            autoincrement=False,
        )

    def _make_identifier(self, name: str) -> sa.quoted_name:
        """Quote `name` only if it is a reserved word, so that users' queries need no quotes either."""
        return sa.quoted_name(name, quote=name.lower() in self._reserved_words)
