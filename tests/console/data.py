"""Test data for the console. Everything that must stay private contains "secret"."""

from urllib.parse import quote

from glueman.serve.console.state import ConsoleState
from glueman.snapshot.snapshot import Snapshot
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, make_update, parse_source

TOKEN = "test-console-token"
BEARER_HEADERS = frozendict({"Authorization": f"Bearer {TOKEN}"})

HOSTILE_TEXT = (
    """</textarea></pre></title>"'><img id=injected src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"""
)
HOSTILE_ID = "urn:x/\"'><b id=injected>&a=*+%41"
HOSTILE_FILE_NAME = "secret-directory/secret<b id=injected>.ini"
# This site has markup wherever a provider can put text.
HOSTILE_SITE = f"""{SERVICE}Name = {HOSTILE_TEXT}
WWW = javascript:alert(1)
WWW = data:text/html,x
WWW = https://www.example.org/"onmouseover="alert(1)
Description = JaVaScRiPt://%0aalert(1)
OtherInfo = right\u202eto left
OtherInfo = {"long" * 1000}

[Contact]
ID = urn:contact
Type = general
Detail = mailto:help@example.org
DomainID = SITE
{ENDPOINT}Name = {HOSTILE_TEXT}
HealthStateInfo = {HOSTILE_TEXT}
{SHARE}Name = {HOSTILE_TEXT}
MaxWallTime = 172800
MaxMainMemory = 16000
MaxCPUTime = {HOSTILE_TEXT}
Extension.<b id injected> = {HOSTILE_TEXT}
ActivityID = urn:secret-absent-job

[ComputingShare]
ID = {HOSTILE_ID}
Name = {HOSTILE_TEXT}
MappingQueue = {HOSTILE_TEXT}
ServingState = production
ServiceID = urn:ce
ResourceID = {HOSTILE_ID}

[StorageShare]
ID = urn:withheld
Name = secret-withheld

[ComputingActivity]
ID = urn:secret-bad-job
State = bes:running
Owner = secret-owner
ExitCode = secret-code
ShareID = urn:secret-absent-share

[ComputingActivty]
ID = urn:secret-misspelt-job
{PRIVATE}"""

SHARE_PATH = "/entity?class=ComputingShare&id=urn:ce/share"
PAGE_PATHS = (
    "/",
    "/sites",
    "/services",
    "/sources",
    "/changes",
    "/changes?refresh=1",
    "/changes?only=added-or-removed",
    "/source?provider=grid&number=4",
    "/source?provider=counters&number=1",
    "/source?provider=missing&number=1",
    "/findings?code=bad-value",
    "/findings?code=dangling-link",
    "/findings?code=syntax",
    "/findings?code=source-failed",
    "/findings?code=unknown-class",
    "/browse?q=urn:ce",
    "/browse?class=Share&q=img&attributes=MappingQueue,ActivityID,Activity.Owner",
    "/browse?class=Activity",
    "/browse?class=UserDomain",
    f"/browse?q={quote(HOSTILE_TEXT)}",
    SHARE_PATH,
    f"{SHARE_PATH}&format=xml",
    f"/entity?id={quote(HOSTILE_ID)}",
    "/entity?id=SITE",
    "/entity?id=urn:ce",
    "/entity?id=urn:ce/endpoint",
    "/entity?id=urn:vo",
    "/entity?id=urn:withheld",
    "/try",
    "/try/job",
    f"/sign-in?next={quote(HOSTILE_TEXT)}",
)


def build_state(*outputs):
    """Return the console's state after one source has produced each of `outputs` in turn."""
    state = ConsoleState(Snapshot())
    for output in outputs:
        state = state.apply_update(make_update(state.snapshot, [parse_source(output)]))
    return state
