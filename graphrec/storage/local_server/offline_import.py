"""Replacing the server's store with one built by Neo4j's offline importer.

The new store is built in a staging directory while the server runs. One rename commits it, and
every server start completes a swap that a kill interrupted.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from graphrec.runtime.progress import Progress
from graphrec.storage.local_server.directory import ServerDirectory
from graphrec.storage.local_server.launcher import Launcher
from graphrec.storage.local_server.process import stop_process


def import_store(
    launcher: Launcher,
    write_files: Callable[[Path], list[str]],
    may_swap: Callable[[], bool],
    progress: Progress,
) -> bool:
    """Implement `LocalServer.import_store`."""
    directory = launcher.directory
    with _create_staging_lock(directory):
        try:
            directory.staging_directory.mkdir(exist_ok=True)
            # Unique, because the importer of a killed load may still be writing to its own.
            work_directory = Path(tempfile.mkdtemp(dir=directory.staging_directory))
            with progress.task("Importing"):
                error_message = launcher.run_importer(work_directory, write_files(work_directory))
            if error_message:
                progress.note(f"Neo4j's importer failed, so this load uses Cypher. {error_message}")
                return False
            with progress.task("Restarting Neo4j"), FileLock(directory.lock_file):
                return _swap_store(launcher, work_directory / "data", may_swap)
        finally:
            shutil.rmtree(directory.staging_directory, ignore_errors=True)


def delete_staging_directory(directory: ServerDirectory) -> None:
    """Delete the staging directory, unless an import is running."""
    with suppress(Timeout), _create_staging_lock(directory).acquire(blocking=False):
        shutil.rmtree(directory.staging_directory, ignore_errors=True)


def _swap_store(launcher: Launcher, new_store: Path, may_swap: Callable[[], bool]) -> bool:
    directory = launcher.directory
    log_digest = directory.hash_transaction_log()
    if not may_swap() or not directory.get_process(directory.read_state().pid):
        return False
    stop_process(directory)
    # A client may have connected and committed between `may_swap` and the shutdown.
    is_unchanged = directory.hash_transaction_log() == log_digest
    if is_unchanged:
        new_store.rename(directory.imported_store)
    directory.write_state(launcher.start_server())
    return is_unchanged


def _create_staging_lock(directory: ServerDirectory) -> FileLock:
    return FileLock(directory.staging_directory.with_suffix(".lock"))
