"""Passing a model to other processes through an anonymous file, so that they share its arrays."""

import mmap
import pickle
import tempfile
from typing import BinaryIO, NamedTuple

from graphrec.methods.base import Model

_ALIGNMENT_BYTES = 64


class ModelLayout(NamedTuple):
    """A pickled model without its arrays' data, and the (start, end) of each array in the file."""

    pickled: bytes
    extents: list[tuple[int, int]]


def write_model(model: Model) -> tuple[BinaryIO, ModelLayout]:
    """Return an open file with the arrays of `model`, and the layout that `map_model` needs."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(model, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    stream, extents = tempfile.TemporaryFile(), []  # noqa: SIM115
    for buffer in buffers:
        extents.append((start := stream.tell(), start + stream.write(buffer.raw())))
        stream.write(bytes(_ALIGNMENT_BYTES - stream.tell() % _ALIGNMENT_BYTES))
    stream.flush()
    return stream, ModelLayout(pickled, extents)


def map_model(file_descriptor: int, layout: ModelLayout) -> Model:
    """Return the model that `write_model` wrote, mapped copy-on-write."""
    memory = memoryview(mmap.mmap(file_descriptor, 0, access=mmap.ACCESS_COPY))
    buffers = [memory[start:end] for start, end in layout.extents]
    model: Model = pickle.loads(layout.pickled, buffers=buffers)
    return model
