import pytest
from playwright.sync_api import sync_playwright

from benchmarks.grid import write_grid
from benchmarks.measuring import find_program
from tests.console.data import BEARER_HEADERS, HOSTILE_FILE_NAME, HOSTILE_SITE, TOKEN
from tests.support.sites import Site
from tests.support.system import require_program, wait_until

CHROMIUM_OFFLINE_ARGUMENTS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@pytest.fixture(scope="package")
def site_texts(tmp_path_factory):
    """The INI text of three generated sites with jobs."""
    directory = write_grid(tmp_path_factory.mktemp("grid"), 3, jobs=3)
    return [path.read_text() for path in sorted(directory.iterdir())]


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A server with three ordinary sites, the hostile site, a stale source, a failed source and two refreshes."""
    site = Site(tmp_path_factory.mktemp("console"))
    write_grid(site.directory / "secret-directory", 3)
    earlier_text = HOSTILE_SITE.replace("Name = ", "Name = was ").replace("secret-member", "secret-earlier")
    site.write(HOSTILE_FILE_NAME, earlier_text)
    site.write("tokens", TOKEN)
    site.write_script(
        "secret-script",
        """
        echo 'secret-stderr <script>alert(1)</script>' >&2
        test -e broken && exit 3
        printf '[ComputingShare]\\nID = urn:ce/share\\nFreeSlots = 7\\nsecret-line <b id=injected>\\n'
        """,
    )
    site.configure(
        """
        http.token_file = "tokens"
        providers.grid.file = "secret-directory/*.ini"
        providers.counters = { command = ["./secret-script", "--password=secret-argument"], ttl = 3600 }
        providers.missing.file = "secret-path.ini"
        """
    )
    with site.serve() as server:
        assert server.get("/").status == 200
        site.write(HOSTILE_FILE_NAME, HOSTILE_SITE)
        wait_until(lambda: server.get("/changes?refresh=1").status == 200)
        site.write("broken", "")
        assert server.request("POST", "/run", "provider=counters", BEARER_HEADERS).status == 303
        assert server.get_source_status("counters")["state"] == "stale"
        yield server


@pytest.fixture(scope="package")
def chromium():
    # The headless shell opens a page in a third of the CPU time, since it builds no browser window.
    path = find_program("chromium-headless-shell") or require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_OFFLINE_ARGUMENTS)


@pytest.fixture
def open_page(chromium):
    """A factory of browser pages. A dialog, script error, CSP violation or cross-origin request fails the test."""
    contexts = []
    violations = []

    def record_dialog(dialog):
        violations.append(dialog.message)
        dialog.dismiss()

    def record_csp_violation(message):
        if "Content Security Policy" in message.text:
            violations.append(message.text)

    def open_page(server, **context_options):
        def record_cross_origin_request(request):
            if not request.url.startswith(server.url):
                violations.append(request.url)

        context = chromium.new_context(base_url=server.url, **context_options)
        contexts.append(context)
        context.set_default_timeout(30_000)
        context.on("request", record_cross_origin_request)
        page = context.new_page()
        page.on("dialog", record_dialog)
        page.on("pageerror", lambda error: violations.append(error))
        page.on("console", record_csp_violation)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert violations == []


@pytest.fixture(params=["script", "no script"])
def page(request, open_page, server):
    """A browser page on `server`, once with JavaScript and once without."""
    return open_page(server, java_script_enabled=request.param == "script")
