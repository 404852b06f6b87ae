"""A real service on a free loopback port, and a small graph for it to serve."""

import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import quote

import httpx
import pandas as pd
from prometheus_client.parser import text_string_to_metric_families

from graphrec.service import Server


def drop_request_id(page):
    """Return the JSON object `page` without its random `request_id`."""
    return {key: value for key, value in page.items() if key != "request_id"}


SPECIAL_IDS = [
    "a/b",
    "a%2Fb",
    "two words",
    "007",
    "李 雷/书",
    "what?#&+",
    "ana/ratings/dune",
    "<img src=x onerror=alert(1)>",
]
MARKUP_TITLE = "<b>Bold</b> & <script>alert(2)</script>"


def make_sample_frames():
    """ana trusts ben, who trusts cy. dee has ana's taste. Each special id is a user and an item."""
    ratings = [
        *[("ana", "dune", 5), ("ana", "emma", 1), ("ben", "ulysses", 5), ("ben", "dune", 4)],
        *[("cy", "ivanhoe", 5), ("cy", "ulysses", 3), ("eve", "walden", 5)],
        *[("dee", "dune", 5), ("dee", "emma", 2), ("dee", "kim", 4)],
        *[(special_id, special_id, 5) for special_id in SPECIAL_IDS],
    ]
    trust = [
        ("ana", "ben"),
        ("ben", "cy"),
        ("dee", "ana"),
        *[(special_id, "ben") for special_id in SPECIAL_IDS],
    ]
    items = [
        ("dune", "Dune", "novel"),
        ("ulysses", "Ulysses", "novel"),
        ("ivanhoe", "Ivanhoe", "romance"),
        ("walden", "Life in the Woods", "essay"),
        (SPECIAL_IDS[-1], MARKUP_TITLE, "<i>markup</i>"),
    ]
    return (
        pd.DataFrame(ratings, columns=["user", "item", "rating"]),
        pd.DataFrame(trust, columns=["truster", "trustee"]),
        pd.DataFrame(items, columns=["item", "title", "category"]),
    )


@contextmanager
def run_service(source, **options):
    """Serve `source` in a thread, and yield an HTTP client of the service."""
    # The first use of a method may compile its kernels.
    with Server(port=0, **{"timeout": 300} | options) as server:
        thread = threading.Thread(target=server.run, args=(source,))
        thread.start()
        try:
            with httpx.Client(base_url=server.url, trust_env=False, timeout=300) as client:
                wait_until(
                    lambda: not thread.is_alive() or _is_healthy(client), timeout_seconds=300
                )
                assert thread.is_alive()
                yield client
        finally:
            server.stop()
            thread.join()


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} s."
        time.sleep(0.02)


def build_path(*segments):
    return "/" + "/".join(quote(segment, safe="") for segment in segments)


def get_recommended_items(client, user, **query):
    response = client.get(build_path("users", user, "recommendations"), params=query)
    return [entry["item"] for entry in response.raise_for_status().json()["items"]]


def get_metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))


def open_request(url, request_line, body=b"", content_length=None):
    """Send a request on a new connection, and return that without waiting for the response."""
    connection = HTTPConnection(url.host, url.port)
    headers = {"Content-Length": str(content_length or len(body))}
    connection.request(*request_line.split(), body, headers)
    return closing(connection)


def parse_error(response):
    """Return (status, error code, detail) of the JSON error `response`."""
    assert response.headers["content-type"] == "application/json"
    return response.status_code, response.json()["error"], response.json()["detail"]


def _is_healthy(client):
    try:
        return client.get("/health").is_success
    except httpx.NetworkError:
        return False
