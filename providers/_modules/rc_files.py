"""Read the rules, defaults and aliases of a .modulerc, .modulerc.lua or .version file. Names are kept as written."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from .._log import print_warning
from . import lua, tcl
from .modulefiles import TCL_COOKIE, read_file_head
from .statements import Statement, Value

_RULE_COMMAND = re.compile(r"(?:module-)?(?P<action>hide|forbid)(?:[-_](?:version|modulefile)|-?(?P<regex>[Rr]egex))?")
_RULE_IN_BODY = re.compile(r"\b(module-hide|module-forbid|hide-version|hide-modulefile)\b")
_UNSUPPORTED_COMMANDS = ("source", "modulepath-ignore")
_DEFINED_ONCE_CONDITION = re.compile(r".*\[module-info version .*")
"""EasyBuild and sites guard `module-version` with this, because Modules 3 reads an rc file twice."""
_LUA_KEYS_BY_OPTION = frozendict(
    {
        "--after": "after",
        "--before": "before",
        "--user": "userA",
        "--group": "groupA",
        "--not-user": "notUserA",
        "--not-group": "notGroupA",
        "--message": "message",
        "--nearly-message": "nearly_message",
    }
)


type Effect = Literal["soft", "hide", "remove", "forbid"]
"""With "hide" a module is not listed, and with "soft" it can still be a default. With "remove" it does not exist."""
_EFFECTS_BY_KIND: frozendict[str, Effect] = frozendict(soft="soft", hard="remove")


class Account(NamedTuple):
    """The user who loads the modules. By default, one whom no rule names."""

    user: str | None = None
    groups: frozenset[str] = frozenset()

    def is_listed(self, users: list[str], groups: list[str]) -> bool:
        return self.user in users or not self.groups.isdisjoint(groups)


class Rule(NamedTuple):
    effect: Effect
    pattern: str
    is_regex: bool
    after: datetime | None
    before: datetime | None
    users: list[str]
    groups: list[str]
    exempt_users: list[str]
    exempt_groups: list[str]

    def applies_to(self, account: Account) -> bool:
        if self.users or self.groups:
            return account.is_listed(self.users, self.groups)
        return not account.is_listed(self.exempt_users, self.exempt_groups)


class Definition(NamedTuple):
    """A `module-version`, `module-alias` or `module-virtual` command."""

    kind: Literal["version", "alias", "virtual"]
    name: str
    """The new name. For a version, only its last component, such as `default`."""
    target: str


@dataclass
class RcFile:
    path: str
    rules: list[Rule] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    default_version: str | None = None
    """The value of the variable ModulesVersion."""

    @property
    def is_lua(self) -> bool:
        return self.path.endswith(".lua")


def read_rc_file(path: str) -> RcFile | None:
    """Return the contents of `path`, or None if both tools ignore it because it lacks the magic cookie."""
    rc_file = RcFile(path)
    text = read_file_head(path)
    if text and not rc_file.is_lua and not text.startswith(TCL_COOKIE):
        print_warning(f"{path}: the file is ignored, because it does not start with {TCL_COOKIE}")
        return None
    try:
        for statement in (lua if rc_file.is_lua else tcl).iter_statements(text):
            try:
                _apply_statement(rc_file, statement)
            except ValueError as error:
                line_number = text.count("\n", 0, statement.offset) + 1
                print_warning(f"{path}:{line_number}: {statement.name}: {error}")
    except (ValueError, RecursionError) as error:
        print_warning(f"{path}: the rest of the file cannot be parsed: {error}")
    return rc_file


def compile_regex(regex: str, rc_path: str) -> re.Pattern[str] | None:
    try:
        return re.compile(regex)
    except re.PatternError as error:
        print_warning(f"{rc_path}: a rule is ignored, because its pattern {regex!r} is not supported: {error}")
        return None


def _apply_statement(rc_file: RcFile, statement: Statement) -> None:
    """Add `statement` to `rc_file`. Raise ValueError if its effect cannot be determined exactly."""
    command = _RULE_COMMAND.fullmatch(statement.name)
    if command:
        rc_file.rules += _parse_rules(command, statement.arguments, rc_file.is_lua)
        if not statement.is_executed():
            raise ValueError("its condition is not evaluated, so the rule is assumed to apply")
    elif statement.name in _UNSUPPORTED_COMMANDS or _RULE_IN_BODY.search(str(statement.arguments)):
        raise ValueError("it is not evaluated, so modules that it hides are published")
    elif statement.is_executed(_DEFINED_ONCE_CONDITION):
        match statement.name.replace("_", "-"), statement.arguments:
            case "set", ["ModulesVersion", str(version)]:
                rc_file.default_version = version
            case "module-version", [str(target), *symbols]:
                rc_file.definitions += [Definition("version", str(symbol), target) for symbol in symbols if symbol]
            case "module-alias", [str(name), str(target)]:
                rc_file.definitions.append(Definition("alias", name, target))
            case "module-virtual", [str(name), str(target)]:
                rc_file.definitions.append(Definition("virtual", name, target))


def _parse_rules(command: re.Match[str], arguments: list[Value], is_lua: bool) -> list[Rule]:
    is_table = is_lua and arguments and isinstance(arguments[0], dict)
    fields = arguments[0] if is_table else _convert_arguments_to_table(arguments)
    assert isinstance(fields, dict)

    def get_strings(key: str) -> list[str]:
        value = fields.get(key, {})
        values = list(value.values()) if isinstance(value, dict) else [value]
        if not all(isinstance(item, str) for item in values):
            raise ValueError(f"the value of {key} is known only at run time, so the rule is ignored")
        return list(map(str, values))

    effect = _EFFECTS_BY_KIND.get(str(fields.get("kind")), "hide")
    return [
        Rule(
            "forbid" if command["action"] == "forbid" else effect,
            pattern,
            is_regex=bool(command["regex"]) or "--regexp" in arguments,
            after=_parse_date(get_strings("after")),
            before=_parse_date(get_strings("before")),
            users=get_strings("userA"),
            groups=get_strings("groupA"),
            exempt_users=get_strings("notUserA"),
            exempt_groups=get_strings("notGroupA"),
        )
        for pattern in get_strings("name") + get_strings("nameA")
    ]


def _convert_arguments_to_table(arguments: list[Value]) -> dict[str | int, Value]:
    """Return the table that Lmod's `hide` or `forbid` would take instead of the `arguments` of a Tcl command."""
    names: list[Value] = []
    table: dict[str | int, Value] = {}
    remaining_arguments = iter(arguments)
    for argument in remaining_arguments:
        if not isinstance(argument, str):
            names.append(None)
        elif argument in _LUA_KEYS_BY_OPTION:
            value = next(remaining_arguments, None)
            items = tcl.split_list(value) if isinstance(value, str) else None
            table[_LUA_KEYS_BY_OPTION[argument]] = None if items is None else dict(enumerate(items))
        elif argument in ("--hard", "--soft"):
            table["kind"] = argument.removeprefix("--")
        elif argument.startswith("@") and names and isinstance(names[-1], str):
            names[-1] += argument
        elif not argument.startswith("--"):
            names.append(argument)
    return table | {"name": dict(enumerate(names))}


def _parse_date(texts: list[str]) -> datetime | None:
    """Parse the only item of `texts`, if any, as a local time."""
    if not texts:
        return None
    try:
        return datetime.fromisoformat(texts[0]).replace(tzinfo=None)
    except ValueError:
        raise ValueError(f"invalid date {texts[0]!r}, so the rule is ignored; expected YYYY-MM-DD[THH:MM]") from None
