"""The examples of docs/serving.md, run as written against a service with the demo's data."""

import re
from pathlib import Path

import graphrec
from graphrec.datasets.demo import build_demo_frames
from tests.service.running import get_metric, get_recommended_items, run_service

DOCUMENT = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
DOCUMENTED_URL = "http://localhost:8000"


def list_item_ids(page):
    return [entry["item"] for entry in page["items"]]


def test_the_home_feed_item_page_and_onboarding(empty_neo4j, monkeypatch):
    section = DOCUMENT.partition("## Building a site")[2].partition("\n## ")[0]
    code = "\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL))
    assert code.count("://") == code.count(DOCUMENTED_URL) == 1
    monkeypatch.setenv("no_proxy", "*")
    with graphrec.connect() as database:
        database.load(*build_demo_frames())
        with run_service(database) as client:
            variables = {}
            exec(code.replace(DOCUMENTED_URL, str(client.base_url)), variables)
            variables["api"].close()

            feed = list_item_ids(variables["first_page"]) + list_item_ids(variables["second_page"])
            assert len(set(feed)) == 10
            assert get_metric(client, "graphrec_clicks_total", method="auto", position="2") == 1
            assert variables["dismissed"] not in get_recommended_items(client, "nadia", n=150)
            assert variables["friends"]["ratings"]
            assert variables["sold_out"] not in get_recommended_items(client, "arlo", n=150)
            assert len(variables["preview"]["items"]) == 5
            profile = client.get("/users/quinn").json()
            assert (profile["name"], profile["ratings"], profile["trusts"]) == ("Quinn", 3, 1)
