"""The feed cursor: a stateless token that holds a hash of each item id already served."""

import base64
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from graphrec.errors import InputError, LimitError

MAX_CURSOR_ITEMS = 1_000
# Four bytes for each item and for the checksum, in base64.
MAX_CURSOR_LENGTH = 4 * -(-4 * (MAX_CURSOR_ITEMS + 1) // 3)
_REMEDY = "Pass the next_cursor of the user's previous page unchanged, or omit it to start again."


def hash_item_id(item_id: str) -> int:
    """Return a 32-bit hash of `item_id`. A collision skips an item; it never repeats one."""
    return zlib.crc32(item_id.encode())


@dataclass(frozen=True)
class Cursor:
    """The `item_hashes` of the earlier pages for `user_id`, which is "" for a visitor."""

    user_id: str
    item_hashes: tuple[int, ...] = ()

    @classmethod
    def decode(cls, token: object, user_id: str) -> Cursor:
        """Return the cursor in `token`, or that of the first page if it is None or empty."""
        if token is None or token == "":
            return cls(user_id)
        if not isinstance(token, str):
            raise InputError(f"cursor must be text; got {token!r}. {_REMEDY}")
        if len(token) > MAX_CURSOR_LENGTH:
            raise LimitError(
                f"cursor has {len(token):,} characters; the limit is {MAX_CURSOR_LENGTH:,}. "
                + _REMEDY
            )
        try:
            data = base64.urlsafe_b64decode(token + "==")
            cursor = cls(user_id, struct.unpack(f">{len(data) // 4}I", data)[1:])
        except ValueError, struct.error:
            cursor = cls(user_id)
        if cursor.encode() != token:
            raise InputError(f"cursor is corrupt, or belongs to another user. {_REMEDY}")
        return cursor

    def extend(self, item_ids: Iterable[str]) -> Cursor:
        return Cursor(self.user_id, (*self.item_hashes, *map(hash_item_id, item_ids)))

    def encode(self) -> str | None:
        """Return the URL-safe token, or None past MAX_CURSOR_ITEMS."""
        if len(self.item_hashes) > MAX_CURSOR_ITEMS:
            return None
        payload = struct.pack(f">{len(self.item_hashes)}I", *self.item_hashes)
        # With its top bit clear, the token starts with a letter and cannot be taken for a flag.
        checksum = zlib.crc32(payload, zlib.crc32(self.user_id.encode())) >> 1
        return base64.urlsafe_b64encode(checksum.to_bytes(4) + payload).rstrip(b"=").decode()
