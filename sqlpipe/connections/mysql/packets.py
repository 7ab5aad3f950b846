"""The rows of one SELECT, cut into columns of text by Arrow.

The driver makes a Python object of each value, which takes several times as long as the server does to send it. Its
compiled half is no help: that does not load beside the OpenSSL of most systems.

A packet is a length of 3 bytes, a number, and a row. Each value in a row is its length and its bytes; a first byte
of 251 is NULL, and 252 to 254 say that the length is in the next 2, 3 or 8.
"""

import socket
from array import array

import pyarrow as pa
import pyarrow.compute as pc
from mysql.connector.errors import get_exception

_BATCH_BYTES = 2**21
_CONTINUED = 2**24 - 1
_NULL, _END, _ERROR = 251, 254, 255
_LENGTH_BYTES = pa.array([0] * 252 + [2, 3, 8, 0], pa.int64())


class Packets:
    def __init__(self, source: socket.socket) -> None:
        self._source, self._waiting = source, bytearray()
        self.has_ended = False

    def take(self) -> tuple[bytearray, "array[int]"]:
        """Some whole rows, and where each begins."""
        data, starts, at = self._waiting, array("q"), 0
        while not self.has_ended and at < _BATCH_BYTES:
            if not (received := self._source.recv(_BATCH_BYTES)):
                raise ConnectionError("the server hung up")
            data += received
            at = self._walk(data, at, starts)
        self._waiting = data[at:]
        return data, starts

    def _walk(self, data: bytearray, at: int, starts: "array[int]") -> int:
        size = len(data)
        while at + 5 <= size:
            length = data[at] | data[at + 1] << 8 | data[at + 2] << 16
            if length == _CONTINUED:
                length, size = _joined(data, at), len(data)
            if at + 4 + length > size:
                break
            if data[at + 4] >= _END and length < _CONTINUED:
                self.has_ended = True
                if data[at + 4] == _ERROR:
                    raise get_exception(bytes(data[at : at + 4 + length]))
                break
            starts.append(at + 4)
            at += 4 + length
        return at


def _joined(data: bytearray, at: int) -> int:
    """The length of a row that fills several packets. Once they have all come, it takes out the headers between."""
    headers, length = [at], _CONTINUED
    while length == _CONTINUED:
        headers.append(headers[-1] + 4 + length)
        length = int.from_bytes(data[headers[-1] : headers[-1] + 3], "little")
        if headers[-1] + 4 + length > len(data):
            return len(data)
    for header in reversed(headers[1:]):
        del data[header : header + 4]
    return (len(headers) - 1) * _CONTINUED + length


def columns(data: bytearray, starts: "array[int]", count: int) -> list[pa.Array]:
    """Steps through all the rows at once, a value at a time."""
    rows, buffer = len(starts), pa.py_buffer(data)
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, buffer])
    at = pa.Array.from_buffers(pa.int64(), rows, [None, pa.py_buffer(starts)])
    places = pa.arange(0, 2 * rows)
    by_turns = pc.add(pc.shift_right(places, 1), pc.multiply(pc.bit_wise_and(places, 1), rows))
    evens, found = pa.arange(0, 2 * rows, 2), []
    for _ in range(count):
        first = octets.take(at)
        is_null, extra = pc.equal(first, _NULL), _LENGTH_BYTES.take(first)
        length = pc.if_else(pc.less(first, _NULL), first, 0).cast(pa.int64())
        for place in range(min(pc.max(extra).as_py(), 4)):
            octet = octets.take(pc.if_else(pc.greater(extra, place), pc.add(at, place + 1), None))
            length = pc.add(length, pc.shift_left(octet.fill_null(0).cast(pa.int64()), 8 * place))
        begin = pc.add(pc.add(at, extra), 1)
        at = pc.add(begin, length)
        # Every other item of this array is a value, and those between are the rest of its row.
        offsets = pa.concat_arrays([begin, at]).take(by_turns).cast(pa.int32())
        pieces = pa.Array.from_buffers(pa.binary(), 2 * rows - 1, [None, offsets.buffers()[1], buffer])
        found.append(pieces.take(pc.if_else(is_null, None, evens)))
    return found
