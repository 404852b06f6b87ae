"""Regenerate the pin file of CURRENT_RELEASE, after a version change in releases.py."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jgo
import requests

from graphrec.storage.local_server.jars import MAX_CONNECTIONS, create_session, get_repository_url
from graphrec.storage.local_server.releases import BROWSER_VERSION, CURRENT_RELEASE


def download_file(session: requests.Session, repository_path: str) -> bytes:
    response = session.get(f"{get_repository_url()}/{repository_path}", timeout=60)
    response.raise_for_status()
    return response.content


def build_pin_line(session: requests.Session, repository_path: str) -> str:
    content = download_file(session, repository_path)
    expected_sha1 = download_file(session, f"{repository_path}.sha1").decode().split()[0]
    if hashlib.sha1(content).hexdigest() != expected_sha1:
        raise SystemExit(f"{repository_path} does not match its published SHA-1, {expected_sha1}.")
    return f"{hashlib.sha256(content).hexdigest()} {len(content)} {repository_path}\n"


def main() -> None:
    coordinates = f"org.neo4j:neo4j:{CURRENT_RELEASE.version}"
    paths = [
        f"{artifact.component.path_prefix.as_posix()}/{artifact.filename}"
        for artifact in jgo.resolve(coordinates, {"central": get_repository_url()})
        if artifact.packaging == "jar"
    ]
    paths.append(
        f"org/neo4j/client/neo4j-browser/{BROWSER_VERSION}/neo4j-browser-{BROWSER_VERSION}.jar"
    )
    with create_session() as session, ThreadPoolExecutor(MAX_CONNECTIONS) as executor:
        lines = list(executor.map(partial(build_pin_line, session), paths))
    CURRENT_RELEASE.pin_file.write_text("".join(lines), encoding="ascii")
    print(f"Pinned {len(paths)} jars in {CURRENT_RELEASE.pin_file}")


if __name__ == "__main__":
    main()
