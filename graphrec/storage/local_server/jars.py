"""Downloading Neo4j's jars into the user's cache. Neo4j is GPL-3.0, so graphrec bundles none."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock
lazy import requests
lazy from jgo.constants import MAVEN_CENTRAL_URL
lazy from requests.adapters import HTTPAdapter
lazy from urllib3 import Retry

from graphrec.errors import UnavailableError
from graphrec.runtime.paths import get_cache_directory
from graphrec.runtime.progress import Advance, Progress
from graphrec.storage.local_server.releases import Release

MIRROR_VARIABLE = "GRAPHREC_MAVEN_MIRROR"
MAX_CONNECTIONS = 16
_CHUNK_BYTES = 1 << 18
_DOWNLOAD_REMEDY = (
    f"Run the command again to resume, set {MIRROR_VARIABLE} to a reachable Maven repository, "
    "or set NEO4J_URI to a server of your own."
)


@dataclass(frozen=True)
class PinnedJar:
    sha256: str
    size: int
    repository_path: str

    @property
    def filename(self) -> str:
        return PurePosixPath(self.repository_path).name

    def matches_file(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256


def read_pins(release: Release) -> list[PinnedJar]:
    rows = map(str.split, release.pin_file.read_text(encoding="ascii").splitlines())
    return [PinnedJar(sha256, int(size), path) for sha256, size, path in rows]


def get_repository_url() -> str:
    return (os.environ.get(MIRROR_VARIABLE) or str(MAVEN_CENTRAL_URL)).rstrip("/")


def install_release(release: Release, progress: Progress) -> list[Path]:
    """Return the classpath of `release`, downloading the jars that are not in the cache."""
    jar_directory = get_cache_directory() / f"neo4j-{release.version}"
    return install_jars(read_pins(release), jar_directory, progress)


def install_jars(jars: Sequence[PinnedJar], directory: Path, progress: Progress) -> list[Path]:
    """Return the paths of `jars` in `directory`, after downloading missing and corrupt ones."""
    try:
        if missing := [jar for jar in jars if not jar.matches_file(directory / jar.filename)]:
            directory.mkdir(parents=True, exist_ok=True)
            with (
                progress.task("Downloading Neo4j", sum(jar.size for jar in missing)) as advance,
                FileLock(directory / "download.lock"),
            ):
                _download_jars(missing, directory, advance)
    except OSError as error:
        raise UnavailableError(
            f"Cannot store Neo4j's jars in the cache directory {directory}: {error}. Make it "
            f"writable with {sum(jar.size for jar in jars) / 1e6:.0f} MB free, set XDG_CACHE_HOME "
            "to another directory, or set NEO4J_URI to a server of your own."
        ) from error
    return [directory / jar.filename for jar in jars]


def create_session() -> requests.Session:
    """Return an HTTP session that retries transient failures."""
    retry = Retry(total=3, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=MAX_CONNECTIONS, max_retries=retry))
    return session


def _download_jars(jars: Sequence[PinnedJar], directory: Path, advance: Advance) -> None:
    temporary_directory = directory / "downloading"
    temporary_directory.mkdir(exist_ok=True)
    repository_url = get_repository_url()

    def download_jar(jar: PinnedJar) -> int:
        # Another process may have downloaded it while this one waited for the lock.
        if not jar.matches_file(directory / jar.filename):
            temporary_path = temporary_directory / jar.filename
            _download_and_verify(session, repository_url, jar, temporary_path)
            temporary_path.replace(directory / jar.filename)
        return jar.size

    with create_session() as session:
        executor = ThreadPoolExecutor(MAX_CONNECTIONS)
        try:
            # Largest first, so that the last downloads finish together.
            ordered = sorted(jars, key=lambda jar: -jar.size)
            for future in as_completed([executor.submit(download_jar, jar) for jar in ordered]):
                advance(future.result())
        finally:
            executor.shutdown(cancel_futures=True)
            shutil.rmtree(temporary_directory)


def _download_and_verify(
    session: requests.Session, repository_url: str, jar: PinnedJar, output_path: Path
) -> None:
    url = f"{repository_url}/{jar.repository_path}"
    try:
        with session.get(url, stream=True, timeout=(10, 60)) as response:
            response.raise_for_status()
            with output_path.open("wb") as stream:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    stream.write(chunk)
                    if stream.tell() > jar.size:
                        break
    except requests.RequestException as error:
        # The exception's message contains the URL, and a mirror's URL may contain a password.
        failure = error.response
        cause = type(error).__name__ if failure is None else f"HTTP {failure.status_code}"
        raise UnavailableError(
            f"Could not download {jar.filename} ({cause}). {_DOWNLOAD_REMEDY}"
        ) from None
    if not jar.matches_file(output_path):
        raise UnavailableError(
            f"The download of {jar.filename} has the wrong SHA-256. {_DOWNLOAD_REMEDY}"
        )
