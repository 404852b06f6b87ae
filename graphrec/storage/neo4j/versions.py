"""Database versions. A version is a Neo4j bookmark, which changes with every client's commit."""

import base64

# A bookmark is a PackStream list of one database id, followed by the last transaction number.
BOOKMARK_PREFIX = b"\x91\xcc\x10"
DATABASE_ID_END = 19
INTEGER_WIDTHS = {0xC8: 1, 0xC9: 2, 0xCA: 4, 0xCB: 8}


def parse_bookmark(bookmark: str) -> tuple[str, int]:
    """Return the database id and the transaction number.

    A bookmark of unknown format is its own id, so that every change looks like another database.
    """
    packed = base64.b64decode(bookmark[3:]) if bookmark.startswith("FB:") else b""
    if not packed.startswith(BOOKMARK_PREFIX):
        return bookmark, 0
    database_id, integer = packed[:DATABASE_ID_END], packed[DATABASE_ID_END:]
    width = INTEGER_WIDTHS.get(integer[0])
    return database_id.hex(), int.from_bytes(integer[1 : 1 + width] if width else integer[:1])


def is_next_version(earlier: str, later: str) -> bool:
    """Return whether exactly one commit lies between the two versions."""
    database_id, transaction_number = parse_bookmark(earlier)
    return parse_bookmark(later) == (database_id, transaction_number + 1)


def has_several_databases(bookmark: str) -> bool:
    """Return whether `bookmark` lists the transaction numbers of more than one database."""
    return bookmark.startswith("FB:") and b"\x92" <= base64.b64decode(bookmark[3:7])[:1] <= b"\x9f"
