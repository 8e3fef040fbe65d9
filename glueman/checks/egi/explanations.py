"""The explanation of each EGI code, generated from the tables of the profile."""

from collections.abc import Iterator

from glueman.checks.egi.presence import CODES_BY_PRESENCE, MISSING_CLASS_CODE, get_fields_with_presence
from glueman.checks.egi.profile import PROFILE, get_allowed_values
from glueman.checks.egi.rules import RULES
from glueman.model.classes import CLASSES
from glueman.model.findings import get_finding_codes

# Some rules use a code from schema/findings.toml, which has its own explanation.
EGI_CODES = sorted(
    {*(rule.code for rule in RULES), *PROFILE["about"], *PROFILE["never_raised"]} - get_finding_codes().keys()
)


def explain_egi_code(code: str) -> Iterator[str]:
    """Yield the paragraphs that explain `code`."""
    if code in PROFILE["never_raised"]:
        yield f"Never raised. {PROFILE['never_raised'][code]}"
    if code in PROFILE["about"]:
        yield PROFILE["about"][code]
    for rule in RULES:
        if rule.code == code:
            yield f"{rule}; {rule.hint}."
            list_name = rule.condition.list_name
            if list_name:
                yield f"{list_name} list: {', '.join(get_allowed_values(list_name))}."
    for presence, presence_code in CODES_BY_PRESENCE.items():
        if presence_code == code:
            yield from _explain_presence(presence)
    if code == MISSING_CLASS_CODE:
        for class_name, companion_names in PROFILE["companions"].items():
            yield f"{class_name} requires {' and '.join(companion_names)}."


def _explain_presence(presence: str) -> Iterator[str]:
    for cls in CLASSES.values():
        fields = get_fields_with_presence(cls, presence)
        if fields:
            yield f"{presence.capitalize()} in {cls.name}: {', '.join(field.name for field in fields)}."
