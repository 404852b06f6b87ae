"""Handing a store of the legacy Neo4j release over to the current one.

Neo4j upgrades a store when it opens it, but supports that only after a clean shutdown. The
atomic write of the version file is the commit point: every earlier step can be repeated after a
kill, and after it only the current release opens the store.
"""

from graphrec.errors import UnavailableError
from graphrec.runtime.progress import Progress
from graphrec.storage.local_server.directory import ServerDirectory
from graphrec.storage.local_server.launcher import Launcher
from graphrec.storage.local_server.process import stop_process, was_shut_down_cleanly
from graphrec.storage.local_server.releases import CURRENT_RELEASE, LEGACY_RELEASE


def upgrade_store(directory: ServerDirectory, progress: Progress) -> None:
    """Prepare the store in `directory` for CURRENT_RELEASE. The caller holds the server lock."""
    version = directory.read_version()
    if version == CURRENT_RELEASE.version:
        return
    if version == LEGACY_RELEASE.version:
        progress.note(f"Upgrading the local Neo4j from {version} to {CURRENT_RELEASE.version}.")
        _shut_down_legacy_store(directory, progress)
    elif version is not None:
        raise UnavailableError(
            f"The store in {directory.data_directory} belongs to Neo4j {version}, and this "
            f"graphrec runs Neo4j {CURRENT_RELEASE.version}. Upgrade graphrec, or set "
            "GRAPHREC_HOME to another directory."
        )
    directory.write_version(CURRENT_RELEASE.version)


def _shut_down_legacy_store(directory: ServerDirectory, progress: Progress) -> None:
    stop_process(directory)
    if not was_shut_down_cleanly(directory):
        # Starting the legacy server replays its transaction log.
        Launcher(directory, LEGACY_RELEASE, progress).start_server()
        stop_process(directory)
