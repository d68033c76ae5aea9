"""The HTML reports in real browsers. Each test also fails on a console error, a dialog or a network request."""

import shutil
from contextlib import ExitStack
from functools import cache
from itertools import count

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.commands import wirecheck
from tests.support.firefox import firefox_at
from tests.support.planted import soaked
from tests.support.reports import HOSTILE, KEY, SOME_FAULTS, checked, hostile_run, saved
from wirecheck.wire.text import inert

CHROMIUM, FIREFOX = shutil.which("chromium"), shutil.which("firefox-esr") or shutil.which("firefox")
PHONE, DESKTOP = (360, 740), (1280, 720)
VISITS = count()
at_both_widths = pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs `chromium` on PATH"),
    pytest.mark.xdist_group("browser"),
]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    runs = {"faulty": checked(*SOME_FAULTS), "clean": checked(), "hostile": hostile_run()}
    paths = {name: saved(run, folder / f"{name}.json") for name, run in runs.items()}
    arguments = {
        "run": [paths["faulty"]],
        "hostile": [paths["hostile"]],
        "matrix": [paths["clean"], paths["faulty"]],
        "differences": [paths["clean"], paths["faulty"], "--differences"],
        "hostile matrix": [paths["clean"], paths["hostile"]],
    }
    arguments = {name: [*given, "--contract", "basic"] for name, given in arguments.items()}
    arguments["no contract"] = [paths["faulty"]]
    soaks = {"often": soaked(0.3), "never": soaked(0), "nor this": soaked(0, 2)}
    soaks = [saved(run, folder / f"{name}.json") for name, run in soaks.items()]
    arguments |= {"soak": soaks[:1], "soaks": soaks}
    arguments["clean soaks"] = soaks[1:]
    two = checked("seed-ignored", "tool-index-all-zero", only=("params.seed@chat", "tools.parallel@chat-stream"))
    arguments["two faults"] = [saved(two, folder / "two.json")]
    arguments["agent"] = [*arguments["two faults"], "--contract", "agent"]
    for name, given in arguments.items():
        wirecheck("report", *given, "--html", folder / f"{name}.html")
    return {name: (folder / f"{name}.html").as_uri() for name in arguments}


@pytest.fixture(scope="module")
def browser(pages):
    # The runs are made first, since Playwright keeps an event loop running in this thread.
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as launched:
        yield launched


@pytest.fixture(scope="module")
def tabs(browser):
    """A tab is slow to open, so the tests share them. Each visit loads its page anew."""

    @cache
    def tab(number, scripts):
        permissions = ["clipboard-read", "clipboard-write"]
        return browser.new_context(offline=True, java_script_enabled=scripts, permissions=permissions).new_page()

    return tab


@pytest.fixture
def visit(tabs, pages):
    problems, numbers = [], count()

    def open_page(name, fragment="", *, scripts=True, color_scheme="light", size=DESKTOP):
        page = tabs(next(numbers), scripts)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(media="screen", color_scheme=color_scheme)
        for event, listener in {
            "console": lambda message: problems.append(message.text),
            "pageerror": lambda error: problems.append(error),
            "dialog": lambda dialog: (problems.append(dialog.message), dialog.dismiss()),
            "request": lambda request: request.url.startswith(pages[name]) or problems.append(request.url),
        }.items():
            page.on(event, listener)
            listening.callback(page.remove_listener, event, listener)
        page.goto(f"{pages[name]}?{next(VISITS)}{fragment}")
        return page

    with ExitStack() as listening:
        yield open_page
    assert problems == []


def item(page, identifier):
    return page.locator(f'[id="{identifier}"]')


def shown(page):
    return page.locator("[data-item]:visible").evaluate_all("items => items.map(item => item.id)")


def test_it_opens_with_the_answer_and_what_to_do(visit):
    page = visit("run")
    expect(page.locator("h2").first).to_contain_text('The contract "basic" does not hold.')
    expect(page.locator(".answer")).to_contain_text("Text in, text out")
    row = page.locator(".answer li").first
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text("put the instructions in the first user message")
    assert shown(page)[:3] == ["messages.system", "tools.index_missing", "params.n"]
    row.get_by_role("link", name="messages.system").click()
    expect(item(page, "messages.system").locator(".facts")).to_be_in_viewport()


def test_filter_and_search(visit):
    page = visit("run")
    everything = shown(page)
    page.get_by_label("Kind of result").select_option("severe")
    assert shown(page) == ["messages.system", "tools.index_missing", "params.n"]
    page.get_by_label("Layer", exact=True).select_option("params")
    assert shown(page) == ["params.n"]
    page.keyboard.press("Escape")
    assert shown(page) == everything
    page.get_by_label("Search").fill("IGNORED messages.sys")
    assert shown(page) == ["messages.system"]
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_evidence_marks_the_difference_and_shows_raw_http(visit):
    run, page = checked(*SOME_FAULTS), visit("run")
    entry = item(page, "messages.system")
    entry.locator("summary").first.click()
    control, treatment = entry.locator(".side").all()
    expect(control.locator("h5")).to_contain_text("Control")
    expect(treatment.locator("mark").first).to_contain_text('"role":"system"')
    expect(entry.locator("mark", has_text="mock-1")).to_have_count(0)

    position = run.result("messages.system").controls[0]
    entry.get_by_role("link", name=f"#{position} control").click()
    exchange, raw = run.exchanges[position], entry.locator(".raw")
    expect(raw.locator("p code")).to_contain_text(exchange.response.headers["x-request-id"])
    request, reply, curl = raw.locator("pre").all_text_contents()
    assert request.endswith(exchange.request.body.decode())
    assert reply.endswith(exchange.response.body.decode())
    assert curl.startswith("curl ")

    entry.get_by_text("Bug report").click()
    entry.locator(".bug").get_by_role("button").click()
    expect(entry.locator(".bug button")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("### `messages.system`")
    assert "```sh\ncurl " in copied


def test_a_link_opens_its_result_even_through_a_filter(visit):
    page = visit("run", "#tools.call")
    timeline = item(page, "tools.call").locator(".side .timeline").last
    expect(timeline).to_be_visible()
    expect(timeline).to_contain_text("events in")
    expect(timeline.locator(".key")).to_contain_text("a read")
    page.get_by_label("Search").fill("no such words")
    page.evaluate("location.hash = '#params.n@chat-stream'")
    expect(item(page, "params.n@chat-stream")).to_be_in_viewport()


def assert_links_open_findings(evaluate):
    """On arrival, and from within the page. One rule heads its entry, and one is folded inside its probe's."""
    state = """(async id => {
        if (location.hash !== `#${id}`) location.hash = id;
        const entry = document.getElementById(id), summary = entry.querySelector("summary");
        const lacking = () => Object.entries({
            focus: document.activeElement === summary,
            view: Math.abs(summary.getBoundingClientRect().top - innerHeight / 2) < innerHeight / 2,
            evidence: entry.querySelector(".against").checkVisibility(),
            http: entry.querySelector(".raw"),
        }).filter(([, found]) => !found).map(([name]) => name).join();
        for (let n = 0; n < 3 || (n < 100 && lacking()); n++) await new Promise(go => setTimeout(go, 100));
        return lacking();
    })"""
    assert [evaluate(f"{state}('{name}')") for name in ("tools.index_missing", "params.choice_count")] == ["", ""]


def test_a_link_opens_a_finding_in_chromium(visit):
    assert_links_open_findings(visit("run", "#tools.index_missing").evaluate)


@pytest.mark.skipif(not FIREFOX, reason="needs `firefox-esr` or `firefox` on PATH")
def test_a_link_opens_a_finding_in_firefox(pages, tmp_path):
    with firefox_at(FIREFOX, f"{pages['run']}#tools.index_missing", tmp_path) as evaluate:
        assert_links_open_findings(evaluate)


@pytest.mark.parametrize(
    ("name", "size", "scheme"),
    [("no contract", DESKTOP, "light"), ("run", PHONE, "dark"), ("soaks", DESKTOP, "dark"), ("matrix", PHONE, "light")],
)
def test_axe_finds_nothing(visit, name, size, scheme):
    page = visit(name, size=size, color_scheme=scheme)
    page.locator("[data-problem], [data-problem] .bug").evaluate_all("all => all.forEach(each => each.open = true)")
    found = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []


@pytest.mark.parametrize("name", ["run", "matrix", "soak"])
def test_each_filter_that_is_offered_matches_something(visit, name):
    counts = """selects => selects.flatMap(select => [...select.options].reverse().map(option => {
        option.selected = true;
        select.dispatchEvent(new Event("input", {bubbles: true}));
        return [option.value, document.querySelectorAll("[data-item]:not([hidden])").length];
    }))"""
    assert [value for value, shown in visit(name).locator("select").evaluate_all(counts) if not shown] == []


def test_a_filter_that_another_has_emptied_cannot_be_chosen_and_search_knows_every_id(visit):
    page = visit("run")
    page.get_by_label("Kind of result").select_option("contract")
    assert shown(page) == ["messages.system"]
    assert page.locator('[data-filter="layers"] option:enabled').all_text_contents() == ["All layers", "messages"]
    page.keyboard.press("Escape")
    for words in "tools.index_missing", "tools.call@chat-stream", "get_weather":
        page.get_by_label("Search").fill(words)
        assert shown(page) == ["tools.index_missing"]


@pytest.mark.parametrize(("name", "link"), [("run", ".skip"), ("run", ".answer a"), ("soaks", ".answer a")])
def test_focus_follows_a_jump_and_can_be_seen(visit, name, link):
    page = visit(name)
    target = page.locator(link).first.get_attribute("href")[1:]
    page.locator(link).first.press("Enter")
    expect(page.locator(f':is([id="{target}"], .entry:has([id="{target}"])):focus-within').last).to_be_in_viewport()
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    on_top = """each => {
        const box = each.getBoundingClientRect();
        return each.contains(document.elementFromPoint(box.x + 4, box.y + 4));
    }"""
    assert page.locator(":focus").evaluate(on_top)


def test_the_keyboard_is_enough(visit):
    page = visit("run")
    for key in "j", "j", "j", "j", "k", "Enter":
        page.keyboard.press(key)
    expect(item(page, "params.n").locator(".raw")).to_be_visible()
    page.keyboard.type("/jk")
    expect(page.get_by_label("Search")).to_have_value("jk")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_theme_until_switched(visit, scheme):
    page = visit("run", color_scheme=scheme)
    is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"
    assert page.evaluate(is_dark) is (scheme == "dark")
    page.get_by_role("button", name="Light / dark").click()
    assert page.evaluate(is_dark) is (scheme == "light")


@pytest.mark.parametrize("name", ["run", "matrix", "hostile", "soak", "soaks"])
def test_nothing_is_wider_than_a_phone(visit, name):
    page = visit(name, size=PHONE)
    page.locator("details.entry[data-problem]").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_print_opens_the_problems_and_drops_the_controls(visit):
    page = visit("run", color_scheme="dark")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(item(page, "params.n").get_by_text("Application", exact=True).first).to_be_visible()
    expect(page.get_by_label("Search")).to_be_hidden()
    assert page.evaluate("getComputedStyle(document.body).color.match(/\\d+/)[0] < 128")


def test_without_scripts_the_evidence_is_still_there(visit):
    page = visit("run", scripts=False)
    item(page, "params.n").locator("summary").first.click()
    link = item(page, "params.n").locator("[data-first]").first
    link.click()
    expect(page.locator(link.get_attribute("href"))).to_be_in_viewport()


def test_a_link_to_an_older_id_opens_what_it_stands_for(visit):
    page = visit("run")
    page.evaluate("location.hash = '#tools.call@chat-stream'")
    expect(item(page, "tools.call").locator(".modes")).to_be_in_viewport()


def test_each_verdict_is_a_word(visit):
    page = visit("run")
    decided = {result.id: result.verdict for result in checked(*SOME_FAULTS).originals if result.verdict.decided}
    read = "ids => ids.map(id => window[id].closest('td, li, .entry').querySelector('.badge').textContent)"
    for verdict, badge in zip(decided.values(), page.evaluate(read, list(decided)), strict=True):
        assert verdict in badge


def test_the_matrix_can_be_read_and_cut_to_its_differences(visit):
    page = visit("matrix")
    assert page.locator(".matrix thead th").all_text_contents() == ["Probe or rule", "clean", "faulty"]
    expect(item(page, "params.n").locator(".badge")).to_contain_text(["honoured", "ignored"])
    assert "endpoint.chat" in shown(page)
    page.get_by_label("Differences only").check()
    assert "params.n" in shown(page)
    assert "endpoint.chat" not in shown(page)
    assert shown(visit("differences")) == shown(page)


def test_what_differs_comes_first(visit):
    differs = visit("matrix").locator("[data-item]").evaluate_all("all => all.map(each => 'differs' in each.dataset)")
    assert differs == sorted(differs, reverse=True) and differs[0] and not differs[-1]


def test_the_ranking_goes_by_contract_and_rate_and_says_what_cannot_be_told_apart(visit):
    assert visit("matrix").locator(".ranking .badge").all_text_contents() == ["✓holds", "✕fails 1 row"]
    page = visit("soaks")
    assert page.locator(".ranking tbody th").all_text_contents() == ["never", "nor this", "often"]
    assert page.locator(".ranking td:first-child").all_text_contents() == ["1=", "1=", "3"]
    expect(page.locator(".tie")).to_contain_text("never and nor this cannot be told apart")
    never, _, often = (bar.bounding_box() for bar in page.locator(".interval").all())
    assert never["x"] + never["width"] < often["x"]
    expect(page.get_by_role("img", name="Time to first token against concurrency").locator("title")).to_have_count(6)


@pytest.mark.parametrize(("column", "choices"), [("clean", "choices: 3"), ("faulty", "choices: 1")])
def test_a_cell_opens_the_evidence_of_its_own_run(visit, column, choices):
    page = visit("matrix")
    cell, dialog = item(page, "params.n").locator(f'[data-label="{column}"] a'), page.get_by_role("dialog")
    cell.click()
    expect(dialog.get_by_role("heading").first).to_contain_text(f"{column}: params.n")
    expect(dialog.locator(".side").last).to_contain_text(choices)
    expect(dialog.get_by_text("Send it again with curl")).to_be_visible()
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    expect(cell).to_be_focused()


def test_a_failed_rate_leads_to_a_reply_that_was_cut_and_without_scripts_too(visit):
    page = visit("soaks")
    page.locator(".answer a").first.click()
    page.locator("[data-item]:target a.cell").click()
    expect(page.get_by_role("dialog")).to_contain_text("often: unusable.ended_early")
    page = visit("soaks", scripts=False)
    item(page, "unusable.ended_early").locator("a.cell").click()
    expect(page.locator(".evidence:target")).to_be_in_viewport()


@pytest.mark.parametrize("name", ["hostile", "hostile matrix"])
def test_hostile_strings_are_shown_as_text(visit, name):
    page = visit(name)
    page.locator(".answer a").first.click()
    expect(page.locator("[data-item]:focus-within")).to_contain_text("alert(1)")
    page.locator("details.entry").evaluate_all("all => all.forEach(each => each.open = true)")
    text = page.locator("body").text_content()
    assert inert(HOSTILE) in text
    assert KEY not in text
    assert page.locator("img, script").count() == 1


@at_both_widths
@pytest.mark.parametrize("name", ["run", "matrix"])
def test_a_fault_of_streams_alone_is_found_by_layer_search_and_mode(visit, name, size):
    page = visit(name, size=size)
    for choose in (
        lambda: page.get_by_label("Layer", exact=True).select_option("stream"),
        lambda: page.get_by_label("Search").fill("streaming"),
    ):
        choose()
        assert "tools.index_missing" in shown(page) and "params.n" not in shown(page)
        page.keyboard.press("Escape")
    for mode, has_it in ("chat-stream", True), ("chat", False):
        page.get_by_label("Mode", exact=True).select_option(mode)
        assert ("tools.index_missing" in shown(page)) is has_it and "params.n" in shown(page)


@at_both_widths
def test_the_dialog_keeps_close_in_view_and_the_readers_place_and_back_closes_it(visit, size):
    page = visit("matrix", "#results", size=size)
    cell, dialog = item(page, "params.n").locator("a.cell").last, page.get_by_role("dialog")
    close, address = dialog.get_by_role("button", name="Close"), page.url
    for leave in close.click, page.go_back, lambda: page.keyboard.press("Escape"):
        cell.evaluate("cell => cell.scrollIntoView({block: 'center'})")
        cell.click()
        place = page.evaluate("scrollY")
        dialog.evaluate("dialog => dialog.scrollTop = dialog.scrollHeight")
        assert dialog.evaluate("dialog => dialog.scrollTop") > 0
        page.mouse.move(2, 2)
        page.mouse.wheel(0, 900)
        expect(close).to_be_in_viewport(ratio=1)
        leave()
        expect(dialog).to_be_hidden()
        page.wait_for_function("top => !history.state && scrollY === top", arg=place, timeout=5000)
        expect(cell).to_be_focused()
        assert page.url == address


@at_both_widths
@pytest.mark.parametrize("name", ["soak", "soaks", "run"])
def test_a_table_shows_every_column_with_its_name(visit, name, size):
    cells = visit(name, size=size).locator(":is(.figures, .apis) td:visible")
    hidden = """cells => cells.filter(cell => {
        const head = cell.closest("table").tHead.rows[0].cells[cell.cellIndex];
        const isNamed = head.checkVisibility() || getComputedStyle(cell, "::before").content.includes(head.textContent);
        return !isNamed || cell.getBoundingClientRect().right > innerWidth;
    }).map(cell => cell.outerHTML)"""
    assert cells.count() and cells.evaluate_all(hidden) == []


@at_both_widths
def test_the_ranking_opens_with_its_winner(visit, size):
    lead = visit("matrix", size=size).locator(".lead")
    expect(lead).to_contain_text("clean wins")
    expect(lead).to_be_in_viewport()


@at_both_widths
def test_soaks_without_a_failure_show_nothing_empty(visit, size):
    page = visit("clean soaks", size=size)
    assert "0 of 0" not in page.locator("body").inner_text()
    expect(page.locator("table:visible")).to_have_count(1)
    expect(page.get_by_label("Search")).to_be_hidden()


@at_both_widths
@pytest.mark.parametrize("name", ["two faults", "agent"])
def test_the_verdict_gives_the_consequence_before_the_symptom(visit, name, size):
    first, second, *_ = visit(name, size=size).locator(".answer .said").first.locator("> span").all()
    expect(first).to_contain_text("Clients merge them into one call")
    expect(first).to_be_in_viewport()
    expect(second).to_contain_text("Seen:")


@at_both_widths
def test_a_fault_between_two_replies_marks_what_is_tested_and_says_what_to_compare(visit, size):
    entry = item(visit("two faults", "#params.seed", size=size), "params.seed")
    assert [each.partition(":")[0] for each in entry.locator(".side mark").all_text_contents()] == ["seed", "text"] * 2
    expect(entry.locator("p", has_text="What to compare")).to_contain_text("compare text in the two replies")
    expect(entry.locator(".bug pre")).to_contain_text("Both requests have `seed: ")
