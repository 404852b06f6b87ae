"""The explorer in Chromium. The tests share one service, and each writes to users of its own."""

import re
from itertools import combinations
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

import graphrec
from tests.neo4j_fixtures import delete_everything
from tests.service.running import (
    MARKUP_TITLE,
    SPECIAL_IDS,
    make_sample_frames,
    run_service,
    wait_until,
)

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

LONG_ID = "x" * 1_000
READERS = [f"reader-{number}" for number in range(60)]
GET_NODES_SCRIPT = """selector => [...document.querySelectorAll(`.node${selector}`)].map(node => ({
    user: node.dataset.user,
    label: node.querySelector("text").getBoundingClientRect().toJSON(),
}))"""


def make_explorer_frames():
    """Add a hub with 60 trustees and 60 followers, similar ids, and a user with a long id."""
    ratings, trust, items = make_sample_frames()
    extra_ratings = [
        *[(reader, "odyssey", 5) for reader in READERS],
        *[("hub", f"volume-{number}", 4) for number in range(60)],
        *[("celia", "kim", 4), ("eli", "kim", 4), (LONG_ID, "y" * 1_000, 5)],
    ]
    extra_trust = [
        *[("hub", reader) for reader in READERS],
        *[(reader, f"{reader}{suffix}") for reader in READERS for suffix in "ab"],
        *[(f"{reader}b", "hub") for reader in READERS],
        ("eli", LONG_ID),
    ]
    return (
        pd.concat([ratings, pd.DataFrame(extra_ratings, columns=ratings.columns)]),
        pd.concat([trust, pd.DataFrame(extra_trust, columns=trust.columns)]),
        items,
    )


@pytest.fixture(scope="module")
def shared_database(neo4j_address, tmp_path_factory):
    """Initially empty."""
    delete_everything(neo4j_address)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHREC_HOME", str(tmp_path_factory.mktemp("explorer")))
        address = neo4j_address
        database = graphrec.connect(
            address.uri, username=address.username, password=address.password
        )
    with database:
        yield database


@pytest.fixture(scope="module")
def shared_client(shared_database):
    with run_service(shared_database) as client:
        yield client


@pytest.fixture
def client(shared_client, shared_database):
    """The shared service, with the data of `make_explorer_frames`."""
    if not shared_client.get("/users/hub").is_success:
        shared_database.load(*make_explorer_frames())
        wait_until(lambda: shared_client.get("/users/hub").is_success)
    return shared_client


@pytest.fixture(autouse=True)
def assert_no_script_errors(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    yield
    assert errors == []


def open_explorer(page, client, **route):
    page.goto(f"{client.base_url}/#{urlencode(route)}")
    expect(page.locator("#workspace")).to_be_visible()


def create_user(client, user, trusts=(), ratings=()):
    """Create `user`, given a weight for each user in `trusts` and a rating for each item."""
    writes = [{"op": "trust", "other": other, "weight": w} for other, w in dict(trusts).items()]
    writes += [{"op": "rate", "item": item, "rating": r} for item, r in dict(ratings).items()]
    writes = [write | {"user": user} for write in [{"op": "set_user"}, *writes]]
    client.post("/batch", json={"writes": writes}).raise_for_status()


def get_weights(client, user):
    return {link["user"]: link["weight"] for link in client.get(f"/users/{user}/trusts").json()}


def get_drawn_users(page, selector=""):
    return {node["user"] for node in page.evaluate(GET_NODES_SCRIPT, selector)}


def locate_titles(page, method):
    return page.get_by_role("region", name=method, exact=True).locator(".item strong")


def locate_button(page, name, **options):
    return page.get_by_role("button", name=name, exact=True, **options)


def submit_text(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def add_option(page, label, text):
    page.get_by_label(label).fill(text)
    page.get_by_role("option", name=re.compile(f"^Add .* {text}")).click()


def intercept_requests(page, pattern):
    """Hold the requests whose URL matches `pattern`, and return the list that collects them."""
    routes = []
    page.route(re.compile(pattern), lambda route: routes.append(route))
    return routes


def poll_now(page):
    """Make the page poll the service, as it does when it becomes visible."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def press_tab_until_focused(page, control, max_presses=30):
    for _ in range(max_presses):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"{max_presses} presses of Tab do not reach {control}")


def test_an_empty_database_can_be_filled_from_the_page(page, shared_client):
    page.goto(str(shared_client.base_url))
    submit_text(page, "First user's id", "zoe ")
    expect(page.locator("#user-name")).to_have_text("zoe")
    add_option(page, "Find an item", "Middlemarch")
    locate_button(page, "Rate 5").click()
    expect(page.locator("#items .rows")).to_contain_text("Middlemarch★ 5")
    add_option(page, "Search for a user", "yan")
    expect(page.locator("#user-name")).to_have_text("yan")
    submit_text(page, "Trust someone", "zoe")
    expect(locate_titles(page, "auto")).to_have_text(["Middlemarch"])


def test_search_explain_compare_and_go_back(page, client):
    open_explorer(page, client)
    expect(page.locator("#user-name")).to_have_text("hub")
    submit_text(page, "Search for a user", "ana ")
    expect(page.locator("#people a")).to_have_text(["ben"])
    assert get_drawn_users(page) == {"ana", "ben", "cy", "dee"}

    page.get_by_label("Compare with").select_option("trust-bfs")
    expect(locate_titles(page, "trust-bfs")).to_have_text(["Ivanhoe", "Ulysses"])
    expect(locate_titles(page, "auto")).to_have_count(10)
    locate_titles(page, "trust-bfs").first.click()
    contributor_rows = page.locator("#item tbody tr")
    expect(contributor_rows).to_have_text(["cy★ 5100%ana → ben → cy"])
    assert get_drawn_users(page, ".contributor") == {"cy"}
    assert get_drawn_users(page, ".highlighted") == {"ana", "ben", "cy"}

    contributor_rows.get_by_role("link").click()
    expect(page.locator("#user-name")).to_have_text("cy")
    expect(page.locator("#item")).to_be_hidden()
    page.go_back()
    expect(contributor_rows).to_have_text(["cy★ 5100%ana → ben → cy"])
    page.get_by_label("Category").select_option("essay")
    expect(locate_titles(page, "auto")).to_have_text(["Life in the Woods"])
    assert "graphrec_impressions_total{" not in client.get("/metrics").text


def test_the_item_view_has_details_trusted_ratings_and_similar_items(page, client):
    client.put("/items/ulysses", json={"description": "One day in Dublin."}).raise_for_status()
    open_explorer(page, client, user="ana", item="ulysses")
    expect(page.locator("#item-details")).to_have_text("novel · id ulyssesOne day in Dublin.")
    page.get_by_role("tab", name="Trusted ratings").click()
    expect(page.locator("#item li")).to_have_text(["ben★ 5"])
    page.keyboard.press("ArrowRight")
    page.locator("#item").get_by_role("link", name="Ivanhoe").click()
    expect(page.locator("#item-name")).to_have_text("Ivanhoe")


def test_trusting_and_rating_by_keyboard_alone(page, client):
    create_user(client, "kai", trusts={"ben": 1})
    keyboard = page.keyboard
    open_explorer(page, client, user="hub", method="trust-bfs")
    expect(page.locator("#people a")).to_have_count(50)
    page.get_by_label("Search for a user").focus()
    press_tab_until_focused(page, page.locator(".item").first, max_presses=5)
    press_tab_until_focused(page, page.get_by_label("Find an item"), max_presses=14)

    keyboard.press("Shift+Tab")
    keyboard.type("/kai\n")
    expect(page.locator("#user-name")).to_have_text("kai")
    press_tab_until_focused(page, page.locator("#graph-view"))
    keyboard.press("ArrowRight")
    expect(page.locator("#node-details")).to_contain_text("benis trusted by kai")
    press_tab_until_focused(page, page.get_by_label("Trust someone"))
    keyboard.type("eve\n")
    new_entry = page.locator(".item", has_text="Life in the Woods")
    expect(new_entry.locator(".tag")).to_have_text("new")

    page.locator(".item").first.focus()
    for _ in range(int(new_entry.locator(".rank").inner_text()) - 1):
        keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(page.locator("#item-name")).to_be_focused()
    keyboard.press("Escape")
    expect(new_entry).to_be_focused()
    keyboard.press("Enter")
    expect(page.locator("#item-name")).to_be_focused()
    press_tab_until_focused(page, locate_button(page, "Rate 4"))
    keyboard.press("Space")
    expect(new_entry).to_have_count(0)
    expect(locate_button(page, "Rate 4", pressed=True)).to_be_focused()
    keyboard.press("Control+z")
    expect(new_entry).to_have_count(1)


def test_no_write_reaches_a_user_who_is_still_loading(page, client):
    for user in ("old", "new"):
        create_user(client, user, trusts={"ben": 1})
    open_explorer(page, client, user="old")
    button = page.get_by_label("Stop trusting ben")
    expect(button).to_be_visible()
    intercept_requests(page, "/users/new/recommendations")
    submit_text(page, "Search for a user", "new")
    expect(page.locator("#workspace")).to_have_attribute("inert", "")
    expect(page.locator("#health")).to_have_text("Loading…")
    # Even an event that bypasses `inert` applies to the user on screen.
    button.dispatch_event("click")
    expect(page.locator("#toast")).to_contain_text("old no longer trusts ben.")
    assert (get_weights(client, "old"), get_weights(client, "new")) == ({}, {"ben": 1})


def test_a_double_click_deletes_one_row_and_undo_restores_it(page, client):
    create_user(client, "dora", trusts={"ben": 0.75, "cy": 0.5})
    client.put("/users/dora/ratings/dune", json={"rating": 2, "at": 1e9, "private": True})
    original_ratings = client.get("/users/dora/ratings").json()
    open_explorer(page, client, user="dora")
    page.get_by_label("Stop trusting ben").click()
    expect(page.locator("#people a")).to_have_text(["cy"])
    expect(page.get_by_label("Stop trusting cy")).to_be_focused()
    # The second click of the double click, on the row that has moved under the pointer.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("Remove the rating of Dune").click()
    expect(page.locator("#items a")).to_have_count(0)
    assert get_weights(client, "dora") == {"cy": 0.5}

    locate_button(page, "Undo").click()
    expect(page.locator("#items a")).to_have_text(["Dune"])
    locate_button(page, "Undo").click()
    expect(page.locator("#people a")).to_have_text(["ben", "cy"])
    assert get_weights(client, "dora") == {"ben": 0.75, "cy": 0.5}
    assert client.get("/users/dora/ratings").json() == original_ratings


def test_enter_trusts_only_an_exact_match_and_keeps_an_existing_weight(page, client):
    create_user(client, "tess", trusts={"ben": 0.25})
    open_explorer(page, client, user="tess")
    submit_text(page, "Trust someone", "el")
    expect(page.get_by_role("option", name="celia")).to_be_visible()
    submit_text(page, "Trust someone", "Eli")
    expect(page.locator("#toast")).to_contain_text("tess now trusts eli.")
    submit_text(page, "Trust someone", "ben")
    expect(page.locator("#toast")).to_contain_text("tess already trusts ben.")
    assert get_weights(client, "tess") == {"eli": 1, "ben": 0.25}


def test_suggestions_dismissals_and_blocks(page, client):
    create_user(client, "sam", trusts={"ben": 0.5})
    open_explorer(page, client, user="sam", method="trust-bfs")
    titles = locate_titles(page, "trust-bfs")
    locate_button(page, "Dismiss Dune").click()
    expect(titles).to_have_text(["Ivanhoe", "Ulysses"])
    locate_button(page, "Block cy").click()
    expect(titles).to_have_text(["Ulysses"])
    page.get_by_role("tab", name="Blocked").click()
    submit_text(page, "Block someone", "ben")
    expect(page.locator("#people a")).to_have_text(["ben", "cy"])
    locate_button(page, "Undo").click()
    expect(page.locator("#people a")).to_have_text(["cy"])
    locate_button(page, "Unblock cy").click()
    page.get_by_role("tab", name="Dismissed").click()
    locate_button(page, "Undismiss Dune").click()
    expect(titles).to_have_count(3)
    locate_button(page, "Trust cy").click()
    expect(page.locator("#toast")).to_contain_text("sam now trusts cy.")
    assert get_weights(client, "sam") == {"ben": 0.5, "cy": 1}


def test_the_page_follows_other_writes_and_says_when_it_cannot(page, client):
    create_user(client, "fay")
    open_explorer(page, client, user="fay")
    badge = page.locator("#health")
    with page.expect_request(re.compile("/users/fay/recommendations")):
        submit_text(page, "Search for a user", "fay")

    # A write that is committed after its request has timed out.
    writes = intercept_requests(page, "/trusts/ben$")
    with page.expect_request(re.compile("/trusts/ben$")):
        submit_text(page, "Trust someone", "ben")
    expect(badge).to_have_text("Saving…")
    writes[0].fulfill(status=503, json={"detail": "Neo4j did not confirm the write."})
    expect(page.locator("#toast.error")).to_contain_text("did not confirm")
    expect(badge).to_have_text("Live")
    client.put("/users/fay/trusts/ben")
    expect(page.locator("#people a")).to_have_text(["ben"])

    page.route(re.compile("/recommendations"), lambda route: route.abort())
    client.put("/users/fay/trusts/cy")
    poll_now(page)
    expect(badge).to_have_text("May be out of date")
    page.unroute_all()
    poll_now(page)
    expect(page.locator("#people a")).to_have_count(2)
    expect(badge).to_have_text("Live")


def test_a_user_with_many_links_is_drawn_correctly_and_legibly(page, client):
    def find_overlapping_labels(selector):
        return [
            (first["user"], second["user"])
            for first, second in combinations(page.evaluate(GET_NODES_SCRIPT, selector), 2)
            if all(
                min(first["label"][high], second["label"][high])
                - max(first["label"][low], second["label"][low])
                > 4  # A label's box includes its outline.
                for low, high in (("left", "right"), ("top", "bottom"))
            )
        ]

    open_explorer(page, client, user="hub")
    expect(page.locator("#network-caption")).to_contain_text("12 of 60 links")
    assert 30 < len(get_drawn_users(page)) < 50
    assert get_drawn_users(page, ".unlabelled") == set()
    assert find_overlapping_labels("") == []
    page.get_by_role("tab", name="Followers").click()
    page.get_by_label("Filter people").fill("59 ")
    expect(page.locator("#people a")).to_have_text(["reader-59b"])
    page.locator(".item", has_text="odyssey").click()
    expect(page.locator("#item tbody tr")).to_have_count(12)
    assert find_overlapping_labels(".highlighted") == []

    # An explanation's path may pass through a trusted user who is not among the strongest 12.
    def add_indirect_contributor(route):
        explanation = route.fetch().json()
        path = ["hub", "reader-59", "reader-59a"]
        explanation["people"][0] |= {"user": path[-1], "tie": "same_circle", "path": path}
        route.fulfill(json=explanation)

    page.route(re.compile("/explanations/"), add_indirect_contributor)
    page.reload()
    page.locator(".node.trusted[data-user=reader-59] circle").dispatch_event("click")
    expect(page.locator("#node-details button").first).to_have_text("Stop trusting")
    assert get_drawn_users(page, ".indirect").isdisjoint(READERS)


def test_the_rating_buttons_follow_the_stored_scale(page, client, shared_database):
    create_user(client, "rae")
    shared_database.set_scale(0, 10)
    wait_until(lambda: client.get("/stats").json()["rating_scale"] == [0, 10])
    open_explorer(page, client, user="rae", item="emma")
    expect(page.locator(".rate > button")).to_have_text([str(value) for value in range(11)])
    shared_database.set_scale(0, 100)
    wait_until(lambda: client.get("/stats").json()["rating_scale"] == [0, 100])
    poll_now(page)
    page.locator(".rate input[max='100']").fill("73")
    page.keyboard.press("Enter")
    expect(page.locator("#items .stars")).to_have_text("★ 73")
    client.delete("/users/rae")


@pytest.mark.parametrize(("width", "height"), [(390, 844), (1024, 768), (1440, 900)])
def test_the_layout_fits_the_viewport(page, client, width, height):
    page.set_viewport_size({"width": width, "height": height})
    open_explorer(page, client, user="eli")
    page.locator("#graph-view").hover()
    for event_type in ("wheel", "touchmove"):
        assert page.locator("#graph-view svg").evaluate(
            "(svg, type) => svg.dispatchEvent(new Event(type, {bubbles: true, cancelable: true}))",
            event_type,
        )
    page.locator(".item", has_text="yyyy").click()
    expect(page.locator("#item")).to_be_in_viewport(ratio=0.99)
    heights = page.locator(".item, #item-details, #item tr, .rows li").evaluate_all(
        "elements => elements.map(element => element.offsetHeight)"
    )
    assert max(heights) < 120
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_ids_and_titles_stay_text(page, client):
    open_explorer(page, client, user="ana")
    for special_id in SPECIAL_IDS:
        submit_text(page, "Search for a user", special_id)
        expect(page.locator("#user-name")).to_have_text(special_id)
    page.get_by_role("link", name=MARKUP_TITLE, exact=True).click()
    expect(page.locator("#item-name")).to_have_text(MARKUP_TITLE)
    expect(page.locator("main :is(img, b, i, script)")).to_have_count(0)


def test_a_read_only_service_with_a_token(page, recommender):
    with run_service(recommender, token="open sesame") as client:
        page.goto(f"{client.base_url}/#user=nobody")
        page.get_by_label("Token", exact=True).fill("open barley")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token was refused.")).to_be_visible()
        page.get_by_label("Token", exact=True).fill("open sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#empty-state")).to_contain_text("There is no user 'nobody'")
        open_explorer(page, client, user="ana", item="dune")
        expect(page.locator("#health")).to_have_text("From files: read-only")
        expect(page.locator(".write-control:visible")).to_have_count(0)


def test_the_api_docs_work_offline(page, client):
    page.goto(f"{client.base_url}/docs")
    page.get_by_text("/stats", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"read_only": false')
