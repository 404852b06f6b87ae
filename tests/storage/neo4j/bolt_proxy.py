"""A Bolt proxy on loopback that makes one real server behave like the members of a cluster."""

import socket
import socketserver
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from neo4j._codec.packstream import Structure
from neo4j._codec.packstream.v1 import Packer, UnpackableBuffer, Unpacker

from graphrec.storage.neo4j.versions import parse_bookmark

GOODBYE, RESET, RUN, BEGIN, ROUTE = b"\x02", b"\x0f", b"\x10", b"\x11", b"\x66"
SUCCESS, RECORD, IGNORED, FAILURE = b"\x70", b"\x71", b"\x7e", b"\x7f"
# Bolt 5.4 has a fixed-length handshake, and the plain form of FAILURE.
HANDSHAKE = b"\x60\x60\xb0\x17\x00\x00\x04\x05" + bytes(12)


def encode_message(tag, *fields):
    buffer = Packer.new_packable_buffer()
    Packer(buffer).pack(Structure(tag, *fields))
    return bytes(buffer.data)


def decode_fields(message):
    return Unpacker(UnpackableBuffer(message)).unpack().fields


class MessageStream:
    """Chunked Bolt messages on a socket. Each receive is followed by `get_delay()` seconds."""

    def __init__(self, connection, get_delay=lambda: 0):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self._get_delay, self._buffer = connection, get_delay, b""

    def read_bytes(self, count):
        while len(self._buffer) < count:
            if not (data := self.connection.recv(1 << 16)):
                raise ConnectionResetError
            time.sleep(self._get_delay())
            self._buffer += data
        data, self._buffer = self._buffer[:count], self._buffer[count:]
        return data

    def read_message(self):
        message = b""
        while (size := int.from_bytes(self.read_bytes(2))) or not message:
            message += self.read_bytes(size)
        return message

    def write_message(self, message):
        chunks = (message[start : start + 0xFFFF] for start in range(0, len(message), 0xFFFF))
        self.connection.sendall(b"".join(len(c).to_bytes(2) + c for c in chunks) + bytes(2))


class BoltProxy(socketserver.ThreadingTCPServer):
    """One member of a simulated cluster, which forwards to the server at `upstream_uri`.

    Attributes:
        writers, readers: The members in the routing table that it reports.
        round_trip_seconds: The delay added to each round trip.
        failure_codes: The errors with which it answers the next transactions, one each.
        is_lagging: Whether it repeats its earlier answer to a query, as a member that has applied
            no later commit would. A later bookmark makes it catch up.
        rewrite_bookmark: Applied to the bookmarks that it returns.
    """

    daemon_threads = True

    def __init__(self, upstream_uri):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = urlsplit(upstream_uri)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.writers, self.readers = [self], [self]
        self.round_trip_seconds, self.failure_codes, self.is_lagging = 0, [], False
        self.rewrite_bookmark = lambda bookmark: bookmark
        self.responses_by_query, self.transaction_number, self.replay_count = {}, 0, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def build_routing_table(self):
        members = {"ROUTE": [self], "WRITE": self.writers, "READ": self.readers}
        servers = [
            {"role": role, "addresses": [proxy.address for proxy in proxies]}
            for role, proxies in members.items()
        ]
        return {"rt": {"ttl": 300, "db": "neo4j", "servers": servers}}


class ProxyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        address = proxy.upstream.hostname, proxy.upstream.port
        with suppress(OSError), socket.create_connection(address) as connection:
            client = MessageStream(self.request, lambda: proxy.round_trip_seconds)
            self.upstream = MessageStream(connection)
            client.read_bytes(len(HANDSHAKE))
            connection.sendall(HANDSHAKE)
            self.request.sendall(self.upstream.read_bytes(4))
            self.has_failed = False
            while (request := client.read_message())[1:2] != GOODBYE:
                for response in self.respond(request, client):
                    client.write_message(response)

    def respond(self, request, client):
        proxy, tag = self.server, request[1:2]
        if self.has_failed and tag != RESET:
            return [encode_message(IGNORED)]
        self.has_failed = False
        if tag == ROUTE:
            return [encode_message(SUCCESS, proxy.build_routing_table())]
        if tag not in (RUN, BEGIN):
            return self.forward(request)
        fields = decode_fields(request)
        if proxy.failure_codes:
            self.has_failed = True
            return [encode_message(FAILURE, {"code": proxy.failure_codes.pop(), "message": "No."})]
        if tag == BEGIN:
            return self.forward(request)
        numbers = [parse_bookmark(bookmark)[1] for bookmark in fields[2].get("bookmarks", ())]
        if max(numbers, default=0) > proxy.transaction_number:
            proxy.is_lagging = False
        pull = client.read_message()
        if proxy.is_lagging and fields[0] in proxy.responses_by_query:
            proxy.replay_count += 1
        else:
            proxy.responses_by_query[fields[0]] = self.forward(request) + self.forward(pull)
        return proxy.responses_by_query[fields[0]]

    def forward(self, request):
        proxy, responses = self.server, []
        self.upstream.write_message(request)
        while (response := self.upstream.read_message())[1:2] == RECORD:
            responses.append(response)
        if response[1:2] == SUCCESS and "bookmark" in (metadata := decode_fields(response)[0]):
            if not proxy.is_lagging:
                proxy.transaction_number = parse_bookmark(metadata["bookmark"])[1]
            metadata["bookmark"] = proxy.rewrite_bookmark(metadata["bookmark"])
            response = encode_message(SUCCESS, metadata)
        return [*responses, response]
