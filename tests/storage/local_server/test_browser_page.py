"""Neo4j Browser, served by the local server, in Chromium."""

import pytest

import graphrec
from tests.commands import run_command
from tests.storage.local_server.test_browser_queries import create_sample_graph

pytestmark = pytest.mark.browser


def test_browser_draws_a_neighborhood_and_an_explanation_with_the_stylesheet(
    empty_disposable_server, page, tmp_path
):
    address = empty_disposable_server.start()
    create_sample_graph(address)
    page.set_default_timeout(60_000)
    page.goto(graphrec.browser_link("ana").link)
    page.get_by_test_id("username").fill(address.username)
    page.get_by_test_id("password").fill(address.password)
    page.get_by_test_id("connect").click()
    page.get_by_text("You are connected").wait_for()
    # Wait for the stylesheet's frame, which would otherwise appear above the query's.
    page.get_by_text("node.User {").first.wait_for()

    def run_and_read_nodes(expected_label):
        page.get_by_test_id("editor-Run").click()
        nodes = page.get_by_test_id("frame").first.locator("g.node")
        nodes.filter(has_text=expected_label).wait_for()
        page.screenshot(path=tmp_path / f"{expected_label}.png")
        fills = {circle.get_attribute("fill") for circle in nodes.locator("circle.b-outline").all()}
        assert fills == {"#2563A8", "#F6C667"}
        return sorted(text.strip("# ") for text in nodes.all_text_contents())

    assert run_and_read_nodes("solo") == ["ana", "bo", "ed", "emma", "solo"]

    query = run_command("explain", "ana", "dune", "-m", "trust-cf-rw", "--cypher").stdout
    page.get_by_test_id("activeEditor").locator("textarea").focus()
    page.keyboard.insert_text(query)
    assert run_and_read_nodes("dune") == ["ana", "bo", "cy", "dune"]
