"""Packets of the ZhianTec protocol to bytes, and bytes from a noisy line back to packets."""

import struct
from dataclasses import dataclass
from enum import IntEnum

START = b"\xef\x01\xff\xff\xff\xff"  # the start code, and the address that every module ships with
MAX_PAYLOAD = 256
_KIND_AND_LENGTH = struct.Struct(">BH")
_HEADER_BYTES = len(START) + _KIND_AND_LENGTH.size


class Kind(IntEnum):
    COMMAND = 0x01
    DATA = 0x02
    REPLY = 0x07
    LAST_DATA = 0x08


@dataclass(frozen=True)
class Packet:
    kind: int
    payload: bytes

    def __bytes__(self) -> bytes:
        summed = _KIND_AND_LENGTH.pack(self.kind, len(self.payload) + 2) + self.payload
        return START + summed + (sum(summed) % 65536).to_bytes(2)


class PacketReader:
    """Skips whatever is not a whole packet with the right checksum, and counts it in `noise_bytes`."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.noise_bytes = 0

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> Packet | None:
        while len(self._buffer) >= _HEADER_BYTES:
            kind, length = _KIND_AND_LENGTH.unpack_from(self._buffer, len(START))
            if self._buffer.startswith(START) and 2 < length <= MAX_PAYLOAD + 2:
                end = _HEADER_BYTES + length
                if len(self._buffer) < end:
                    break
                packet = Packet(kind, bytes(self._buffer[_HEADER_BYTES : end - 2]))
                if bytes(packet) == self._buffer[:end]:
                    del self._buffer[:end]
                    return packet
            del self._buffer[0]
            self.noise_bytes += 1
        return None
