"""The wording of messages that are assembled from parts."""

import pytest
from lxml import etree

import glueman
from glueman.config import load_config
from glueman.model.errors import GluemanError
from glueman.serve.cim.errors import InvalidParameterError
from glueman.serve.cim.parameters import Parameters
from tests.support.data import ENDPOINT, make_snapshot


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENDPOINT, "alongside an Endpoint"),
        ("[Domain]\nID = a", "whether it is an AdminDomain or UserDomain"),
        ("[AdminDomain]\nID = a\n[UserDomain]\nID = a", "belongs to an AdminDomain"),
        ("[UserDomain]\nID = a\n[AdminDomain]\nID = a", "belongs to a UserDomain"),
    ],
)
def test_finding_has_article_that_fits_class_name(text, expected):
    findings = glueman.validate(make_snapshot(text), profile="egi")
    assert expected in "\n".join(finding.message for finding in findings)


@pytest.mark.parametrize(
    ("accepted_names", "expected_hint"),
    [({}, "the operation has no parameters"), ({"classname": "ClassName"}, "choose from ClassName")],
)
def test_cim_parameters_give_hint_for_unknown_name(accepted_names, expected_hint):
    with pytest.raises(InvalidParameterError, match=f'unknown parameter "Depth"; {expected_hint}$'):
        Parameters([etree.Element("IPARAMVALUE", NAME="Depth")], accepted_names)


@pytest.mark.parametrize(
    ("setting", "has_hint"),
    [("providers.a.timeout = '10.5'", True), ("public_activities = 'true'", True), ("providers.a.timeout = -1", False)],
)
def test_load_config_names_quotes_around_number_or_boolean(site, setting, has_hint):
    site.configure(f"providers.a.command = ['true']\n{setting}")
    with pytest.raises(GluemanError, match="invalid value") as exc_info:
        load_config(site.directory / "glueman.toml")
    assert str(exc_info.value).endswith(", without quotes") is has_hint
