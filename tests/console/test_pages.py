"""Every page, in Chromium. A test that uses the `page` fixture runs with and without JavaScript."""

import csv
import html
import json
import re
import shutil
from collections import Counter
from urllib.parse import quote

import pytest

from benchmarks.grid import write_grid
from glueman.serve.console.realizations import get_format_titles
from tests.console.data import HOSTILE_ID, HOSTILE_TEXT, PAGE_PATHS, SHARE_PATH, TOKEN
from tests.support.data import SERVICE, SHARE, make_snapshot
from tests.support.system import ROOT, require_program, wait_until

JOB = '&(executable="a")(wallTime="30 hours")'
LIVE_UPDATE_INTERVAL_MS = 5000
MAX_TAB_PRESSES = 80
MAX_CRAWLED_URLS_PER_PATTERN = 20


def click_element(page, role, name):
    """Click the first element with `role` and `name`, and return the response of the navigation."""
    with page.expect_navigation() as navigation:
        page.get_by_role(role, name=name, exact=True).first.click()
    return navigation.value


def click_button(page, name):
    return click_element(page, "button", name)


def click_link(page, name):
    return click_element(page, "link", name)


def submit_token(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    return click_button(page, "Sign in")


def navigate_with_key(page, key="Enter"):
    with page.expect_navigation():
        page.keyboard.press(key)


def focus_with_tab_key(page, selector):
    """Press Tab until `selector` has the focus, and check that the focus is visible."""
    for _ in range(MAX_TAB_PRESSES):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            assert page.locator(":focus").evaluate("element => getComputedStyle(element).outlineStyle") == "solid"
            return
    pytest.fail(f"the Tab key does not reach {selector}")


def get_texts(page, selector):
    """Return the text of each element that matches `selector`, with its whitespace collapsed."""
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def get_main_text(page):
    return get_texts(page, "main")[0]


def wait_for_live_update(page, condition):
    """Advance the installed clock of `page` by one update interval at a time, until `condition` holds."""

    def advance_and_check():
        page.clock.run_for(LIVE_UPDATE_INTERVAL_MS)
        return condition()

    wait_until(advance_and_check)


def crawl_links(server, headers):
    """Follow links from the overview, check that each responds 200, and return the paths that were reached."""
    urls = ["/"]
    seen_urls = {"/"}
    pattern_counts = Counter()
    for url in urls:
        response = server.get(url, headers)
        assert response.status == 200, url
        for escaped_link in re.findall(r'<a [^>]*href="(/[^"#]*)', response.text):
            link = html.unescape(escaped_link)
            # A pattern is a path with the names of its parameters.
            pattern = re.sub("=[^&]*", "", link)
            if link not in seen_urls and pattern_counts[pattern] < MAX_CRAWLED_URLS_PER_PATTERN:
                seen_urls.add(link)
                pattern_counts[pattern] += 1
                urls.append(link)
    return {url.partition("?")[0] for url in seen_urls}


def build_storage_service(service_id, storage_type, sizes):
    return (
        f"[StorageService]\nID = {service_id}\nType = x\nQualityLevel = production\n"
        f"[StorageServiceCapacity]\nID = {service_id}\nServiceID = {service_id}\nType = {storage_type}\n{sizes}\n"
    )


def test_pages_escape_provider_text(page):
    page.goto("/sign-in")
    submit_token(page)
    hostile_page_count = 0
    for path in PAGE_PATHS:
        response = page.goto(path)
        assert response.status == 200, path
        assert page.locator("h1").count() == 1, path
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert "unsafe" not in response.headers["content-security-policy"]
        assert page.locator("#injected, [onerror], [onmouseover], [style], style, script:not([src])").count() == 0, path
        protocols = page.locator("a").evaluate_all("links => links.map(link => link.protocol)")
        assert set(protocols) <= {"http:", "https:", "mailto:"}, path
        if "<img id=injected" in get_main_text(page):
            hostile_page_count += 1
    assert hostile_page_count >= 12


def test_pages_fit_narrow_viewport(open_page, server):
    page = open_page(server, viewport={"width": 320, "height": 700})
    for path in PAGE_PATHS:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_background_follows_system_colour_scheme(open_page, server, scheme):
    page = open_page(server, color_scheme=scheme)
    page.goto("/")
    red, *_ = re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (int(red) > 128) == (scheme == "light")


def test_overview_lists_problems_first(page):
    page.goto("/")
    failed_source, stale_source, endpoint, findings = get_texts(page, ".alerts li")
    assert failed_source.split()[:2] == ["failed", "missing"]
    assert stale_source.split()[:2] == ["stale", "counters"]
    assert endpoint.startswith("unknown")
    assert endpoint.endswith("source of its service is failing.")
    assert "bad-value" in findings
    assert get_texts(page, ".tile strong")[:3] == ["4", "10", "288,000"]
    assert "1 of 1 not ok" in get_texts(page, ".usage tbody tr")[0]
    click_link(page, "All 10 services")
    assert len(get_texts(page, ".usage tbody tr")) == 10


def test_overview_shows_unpublished_usage_as_unknown(open_page, site):
    manager = "[ComputingManager]\nID = m\nProductName = x\nServiceID = urn:ce\nTotalSlots = 1000\n"
    site.write(
        "a.ini",
        f"{SERVICE}{manager}{SHARE}RunningJobs = 900\nWaitingJobs = 444444\n"
        + build_storage_service("a", "online", "TotalSize = 5000\nFreeSize = 100")
        + build_storage_service("b", "online", "TotalSize = 2000")
        + build_storage_service("c", "nearline", "TotalSize = 9000\nUsedSize = 8000"),
    )
    site.configure("providers.a.file = 'a.ini'")
    with site.serve() as server:
        page = open_page(server)
        page.goto("/")
        assert get_texts(page, ".tile dd")[2:] == [
            "1,000 Use unknown",
            "900 900 running, unknown waiting",
            "7 TB 4.9 TB used; unknown for 2 TB",
            "9 TB 8 TB used",
        ]
        assert get_texts(page, ".tile:has(.meter) dt") == ["Storage", "Tape"]
        assert get_texts(page, ".usage [data-label='Storage used']") == [
            "4.9 TB of 5 TB",
            "unknown, of 2 TB",
            "8 TB of 9 TB on tape",
        ]
        response = server.get("/download?class=StorageService&format=srr")
        assert response.status == 400
        assert "SRR describes one storage service" in response.text


def test_sources_page_sorts_worst_first_and_shows_findings_with_line_and_hint(page):
    page.goto("/sources")
    assert get_texts(page, "#sources [data-label=State]") == ["failed", "stale", "ok", "ok", "ok", "ok"]
    assert get_texts(page, "#sources [data-label=Entities]")[3:] == ["259"] * 3
    assert re.search(r"and [1-9]\d* failed", page.locator("#sources .run-chart").nth(1).get_attribute("aria-label"))
    assert re.fullmatch(r"in .* s|in 1 min|now", get_texts(page, "#sources [data-label='Next run']")[1])
    (group,) = get_texts(page, ".finding-group:has-text('bad-value')")
    assert re.search(
        r"is invalid for its type.* grid #4 \(SITE\):\d+ MaxCPUTime is .* expected an integer number of seconds", group
    )
    click_link(page, "Stale 1")
    click_link(page, "counters")
    assert "Sign in to read the message" in get_main_text(page)


def test_source_page_shows_details_from_sign_in_until_sign_out(page, server):
    page.goto("/source?provider=counters&number=1")
    click_link(page, "Sign in")
    assert submit_token(page, "wrong-token").status == 403
    assert page.context.cookies() == []

    submit_token(page)
    assert "--password=secret-argument" in get_main_text(page)
    assert "secret-stderr <script>" in get_main_text(page)
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"] is True
    assert cookie["sameSite"] == "Strict"
    assert TOKEN not in cookie["value"]

    failure_count = server.get_source_status("counters")["failures"]
    click_button(page, "Run counters now")
    assert server.get_source_status("counters")["failures"] > failure_count
    assert get_texts(page, "h1") == ["counters stale"]

    click_button(page, "Sign out")
    assert "secret" not in server.get("/sources", {"Cookie": f"{cookie['name']}={cookie['value']}"}).text


def test_browser_filters_sorts_paginates_and_downloads(page, server):
    response = server.get("/glue2?class=ComputingShare&where=FreeSlots>=100&sort=-FreeSlots&attributes=ID&format=csv")
    expected_ids = response.text.split()[1:]

    page.goto("/browse")
    page.get_by_label("Class").select_option("ComputingShare")
    page.get_by_label("Search").fill("EXAMPLE.org share")
    page.get_by_label("Condition 1").fill("FreeSlots>=100")
    click_button(page, "Search")
    click_link(page, "FreeSlots")
    assert get_texts(page, "[role=status] b") == [f"{len(expected_ids)} entities"]
    assert get_texts(page, "#results tbody th") == expected_ids[:25]
    click_link(page, "Next")
    assert get_texts(page, "#results tbody th") == expected_ids[25:50]

    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "ComputingShare.csv"
    rows = csv.DictReader(download.value.path().read_text().splitlines(keepends=True))
    assert [row["ID"] for row in rows] == expected_ids


def test_browser_counts_large_result_only_on_request(open_page, site):
    write_grid(site.directory / "grid", 30)
    site.configure("providers.grid.file = 'grid/*'")
    query = "class=ComputingShare&where=MappingPolicy.Scheme=basic&where=FreeSlots>50&sort=-Service.RunningJobs"
    with site.serve() as server:
        expected_ids = server.get(f"/glue2?{query}&attributes=ID&format=csv").text.split()[1:]
        page = open_page(server)
        page.goto(f"/browse?{query}")
        click_link(page, "Next")
        assert get_texts(page, "[role=status] b") == ["More than 50 entities"]
        assert get_texts(page, "#results tbody th") == expected_ids[25:50]
        click_link(page, "Count them")
        assert get_texts(page, "[role=status] b") == [f"{len(expected_ids):,} entities"]
        assert get_texts(page, "#results tbody th") == expected_ids[25:50]


def test_browser_shows_error_for_invalid_condition_and_preserves_form(page):
    assert page.goto("/browse?class=Share&where=FreeSlot>1").status == 400
    assert "did you mean FreeSlots?" in get_texts(page, "[role=alert]")[0]
    assert page.get_by_label("Condition 1").input_value() == "FreeSlot>1"


def test_browser_mentions_withheld_entities_for_empty_result(page):
    page.goto("/browse?q=urn:withheld")
    assert "Withheld entities are not searched" in get_main_text(page)


def test_entity_page_shows_units_sources_links_and_findings(page):
    page.goto(SHARE_PATH)
    assert get_texts(page, "h1") == [HOSTILE_TEXT]
    assert get_texts(page, "#values tr:has-text('MaxWallTime') td")[0] == "2 d 172800 s"
    assert get_texts(page, "#values tr:has-text('MaxMainMemory') td")[0] == "16 GB 16000 MB"
    assert get_texts(page, "#values tr:has-text('FreeSlots') td") == ["7", "counters:3"]
    assert get_texts(page, ".finding-group h3 code") == ["bad-value", "syntax"]

    page.locator("#links .parents > li > .node > a").click()
    page.wait_for_url(re.compile("class=ComputingService"))
    page.locator("#links .related li:has-text('Share \N{MULTIPLICATION SIGN} 2') .node > a").last.click()
    page.wait_for_url(re.compile("class=ComputingShare"))
    assert get_texts(page, "#values td")[0] == HOSTILE_ID
    assert get_texts(page, "#links .unpublished") == [f"{HOSTILE_ID} not published here"]

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert [entity.id for entity in make_snapshot(download.value.path().read_bytes())] == [HOSTILE_ID]


def test_entity_page_does_not_attribute_synthesized_health_state_to_source_line(page):
    page.goto("/entity?id=urn:ce/endpoint")
    assert get_texts(page, "#values tr:has(.badge.unknown) td") == ["unknown", "A source of its service is failing."]


def test_entity_page_shows_every_realization(page):
    page.goto(f"{SHARE_PATH}&format=mof")
    titles = get_format_titles(is_single_entity=True).values()
    documents = set()
    for title in titles:
        click_link(page, title)
        document = page.locator("pre").inner_text()
        assert "172800" in document, title
        assert len(document) < 5000, title
        assert "GLUE2Group\n" not in document, title
        documents.add(document)
    assert len(documents) == len(titles)


def test_entity_page_links_only_web_and_mail_urls(page):
    page.goto("/entity?id=SITE")
    assert get_texts(page, "#values td:not(.location) a") == ['https://www.example.org/"onmouseover="alert(1)']
    assert "javascript:alert(1)" in get_main_text(page)
    assert r"right\u202eto left" in get_main_text(page)
    page.goto("/entity?id=urn:contact")
    assert page.locator("#values td:not(.location) a").get_attribute("href") == "mailto:help@example.org"


def test_changes_page_shows_old_and_new_values(page):
    page.goto("/changes")
    failure_refresh, rename_refresh = get_texts(page, ".refresh")
    assert "counters 1 changed" in failure_refresh
    assert "HealthState ok → unknown" in failure_refresh
    assert "grid 4 changed" in rename_refresh
    assert f"Name was {HOSTILE_TEXT} → {HOSTILE_TEXT}" in rename_refresh
    click_link(page, "Added or removed")
    assert "Nothing has been added or removed" in get_main_text(page)


def test_output_preview_shows_findings_and_realizations_and_stores_nothing(page, server):
    pasted_text = f"\n{SERVICE}{SHARE}MaxWallTime = 48h\nName = pasted {HOSTILE_TEXT}\n"
    page.goto("/try")
    page.locator("textarea").fill(pasted_text)
    click_button(page, "Check")
    assert "3 entities would be published" in get_main_text(page)
    line_number = pasted_text.split("\n").index("MaxWallTime = 48h") + 1
    assert re.fullmatch(rf"line {line_number} .*\(172800\).* MaxWallTime = 48h", get_texts(page, ".findings li")[0])

    click_button(page, "LDIF")
    assert f"GLUE2EntityName: pasted {HOSTILE_TEXT}" in page.locator("pre").inner_text()
    assert page.locator("textarea").input_value() == pasted_text
    assert "pasted" not in server.get("/glue2").text
    assert "pasted" not in server.get("/changes").text


@pytest.mark.parametrize(
    ("pasted_text", "expected"),
    [("# nothing", "describes no entity"), ("[ComputingShare]\nID = urn:ce/share", "validated in isolation")],
)
def test_output_preview_explains_why_nothing_would_be_published(page, pasted_text, expected):
    page.goto("/try")
    page.locator("textarea").fill(pasted_text)
    click_button(page, "Check")
    assert expected in get_texts(page, "[role=status]")[0]


def test_job_preview_shows_ranked_shares_and_refusal_reasons(page, server):
    query = "class=ComputingShare&where=MaxWallTime>=108000&sort=-FreeSlots&attributes=FreeSlots"
    expected_free_slots = server.get(f"/glue2?{query}&format=csv").text.split()[1:16]

    page.goto("/try/job")
    page.locator("textarea").fill(JOB)
    page.get_by_label("Ranking").select_option("most-free")
    click_button(page, "Match")
    assert get_texts(page, "#ranked [data-label='Free slots']") == expected_free_slots
    assert re.search(r"walltime=30 hours\) MaxWallTime is (14400|86400) s", get_texts(page, "#refused")[0])

    invalid_job = f"&({HOSTILE_TEXT}"
    page.locator("textarea").fill(invalid_job)
    assert click_button(page, "Match").status == 400
    assert page.locator("textarea").input_value() == invalid_job
    assert len(get_texts(page, "[role=alert]")) == 1


@pytest.mark.parametrize(
    ("path", "expected_status", "expected_message"),
    [
        (f"/{quote('<b id=injected>')}", 404, 'there is no page "/<b id=injected>"'),
        ("/entity?class=ComputingActivity&id=urn:ce/secret-job", 404, "jobs need a credential"),
        ("/entity?class=ComputingShar&id=x", 400, "did you mean ComputingShare?"),
        ("/source?provider=grit&number=1", 404, "did you mean grid?"),
        ("/sources?page=first", 400, 'invalid page "first"; expected a positive integer'),
    ],
)
def test_error_page_shows_message(open_page, server, path, expected_status, expected_message):
    page = open_page(server)
    assert page.goto(path).status == expected_status
    assert expected_message in get_texts(page, "[role=alert]")[0]


def test_starting_page_lists_pending_sources_and_reloads_until_ready(open_page, site):
    site.write("site.ini", SERVICE)
    site.write_script("slow", "until test -e go; do sleep 0.1; done; cat site.ini")
    site.configure("providers.slow = { command = ['./slow'], timeout = 120 }")
    with site.serve(ready=False) as server:
        page = open_page(server, java_script_enabled=False)
        assert page.goto("/sources").status == 200
        assert get_texts(page, "[data-label=State]") == ["starting"]

        response = page.goto("/")
        assert response.status == 503
        assert response.headers["retry-after"] == "2"
        assert "starting slow" in get_main_text(page)
        site.write("go", "")
        page.get_by_text("No problems.").wait_for()


def test_pages_are_usable_with_keyboard_only(page):
    page.goto("/")
    page.keyboard.press("Tab")
    assert get_texts(page, ":focus") == ["Skip to the content"]
    focus_with_tab_key(page, "nav [href='/browse']")
    navigate_with_key(page)
    focus_with_tab_key(page, "[name=q]")
    page.keyboard.type("urn:ce/share")
    navigate_with_key(page)
    focus_with_tab_key(page, "#results tbody a")
    navigate_with_key(page)
    focus_with_tab_key(page, ".tabs [href*=json]")
    navigate_with_key(page)
    assert '"ID": "urn:ce/share"' in page.locator("pre").inner_text()

    for path, expected in (("/try", "would be published"), ("/try/job", "can run it")):
        page.goto(path)
        focus_with_tab_key(page, ".primary")
        navigate_with_key(page)
        assert expected in get_texts(page, "[role=status]")[0]


def test_script_adds_keyboard_shortcuts_and_copy_button(open_page, server):
    page = open_page(server, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/")
    navigate_with_key(page, "/")
    page.keyboard.press("/")
    assert page.locator(":focus").get_attribute("name") == "q"

    page.goto("/try")
    page.locator("textarea").focus()
    navigate_with_key(page, "Control+Enter")
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").startswith("<?xml")


def test_live_page_updates_pauses_and_reports_unreachable_server(open_page, site):
    site.write("a.ini", SERVICE + SHARE)
    site.configure("providers.a.file = 'a.ini'")
    with site.serve() as server:
        page = open_page(server)
        page.clock.install()
        page.goto("/changes")
        site.write("a.ini", SERVICE)
        wait_for_live_update(page, lambda: "1 removed" in get_main_text(page))
        page.locator("main a").first.focus()
        wait_for_live_update(page, lambda: get_texts(page, "#live") == ["Paused"])
        page.locator("main").focus()
    wait_for_live_update(page, lambda: get_texts(page, "#live") == ["No response"])


def test_demo_has_content_on_every_page(open_page, site):
    require_program("perl")
    require_program("uptime")
    for directory_name in ("conf", "providers"):
        shutil.copytree(ROOT / directory_name, site.directory / directory_name, ignore=shutil.ignore_patterns("state"))
    config_path = site.directory / "conf/demo/glueman.toml"
    config_path.write_text(config_path.read_text().replace(":2170", ":0"))
    with site.serve("-c", config_path) as server:
        page = open_page(server)
        page.goto("/")
        assert get_texts(page, ".tile:has(.meter) dt") == ["Cores", "Jobs", "Storage"]
        page.goto("/sources")
        assert get_texts(page, ".finding-group h3 code") == ["placeholder"]
        page.goto("/try")
        click_button(page, "Check")
        assert get_texts(page, ".finding-group h3 code") == ["bad-value", "unknown-attribute"]
        page.goto("/try/job")
        click_button(page, "Match")
        assert len(get_texts(page, "#ranked tbody tr")) == 2
        assert len(get_texts(page, "#refused tr")) == 2

        wait_until(lambda: "RunningJobs" in server.get("/changes").text, 60)
        token = json.loads((config_path.parent / "state/server.json").read_text())["token"]
        for headers in ({}, {"Authorization": f"Bearer {token}"}):
            assert {"/source", "/entity", "/browse", "/changes", "/download"} <= crawl_links(server, headers)
