"""A serial port in, packets to and from the module on it out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from termios import error as TerminalError

import serial

from sensor.scanner import Outage, ScannerUnavailable
from sensor.uart.packets import Kind, Packet, PacketReader

QUIET_S = 0.06  # several times a USB adapter's latency


class Line:
    """Every failure of the port itself is raised as `ScannerUnavailable`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._packets = PacketReader()
        self.heard_bytes = 0
        with self._port_errors():
            self._port = serial.Serial(path, timeout=QUIET_S, write_timeout=1.0, exclusive=True)

    @property
    def baud(self) -> int:
        return self._port.baudrate

    @baud.setter
    def baud(self, baud: int) -> None:
        with self._port_errors():
            self._port.baudrate = baud

    @property
    def noise_bytes(self) -> int:
        """Since the last command."""
        return self._packets.noise_bytes

    def ask(self, command: bytes, timeout_s: float) -> bytes | None:
        """The payload of the reply, if one comes."""
        self._packets = PacketReader()
        with self._port_errors():
            self._port.reset_input_buffer()
            self._port.write(bytes(Packet(Kind.COMMAND, command)))
        packet = self.receive(timeout_s)
        return packet.payload if packet and packet.kind == Kind.REPLY else None

    def receive(self, timeout_s: float) -> Packet | None:
        deadline = time.monotonic() + timeout_s
        while not (packet := self._packets.take()):
            late = time.monotonic() > deadline
            self._packets.feed(self._read())
            if late:  # one more read, in case it was this process that was slow
                return self._packets.take()
        return packet

    def fall_quiet(self, timeout_s: float) -> bool:
        """Throws away what is still coming, since a module hears nothing while it sends."""
        deadline = time.monotonic() + timeout_s
        while self._read():
            if time.monotonic() > deadline:
                return False
        return True

    def close(self) -> None:
        self._port.close()

    def _read(self) -> bytes:
        with self._port_errors():
            data = self._port.read(1)
            data += self._port.read(self._port.in_waiting)
        self.heard_bytes += len(data)
        return data

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ScannerUnavailable.from_os_error(error, self.path) from error
        except (TerminalError, ValueError) as error:
            raise ScannerUnavailable(Outage.UNPLUGGED, f"cannot use {self.path}: {error}") from error
