"""The far end of libfprint's own `virtual_image` driver."""

import socket
import struct

RETRY, DEVICE_ERROR, AUTOMATIC_FINGER, FINGER, UNPLUG = -1, -2, -3, -4, -5
BUSY, PROTOCOL, TOO_HOT = 4, 5, 257


class VirtualReader:
    def __init__(self, path):
        self.path = path
        self.environment = {"FP_VIRTUAL_IMAGE": str(path), "FP_DRIVERS_WHITELIST": "virtual_image"}
        self._connection = None

    def touch(self, pixels):
        self._send(struct.pack("ii", *pixels.shape[::-1]) + pixels.tobytes())

    def command(self, command, argument=0):
        self._send(struct.pack("ii", command, argument))

    def disconnect(self):
        """The library listens anew each time the reader is opened."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def _send(self, data):
        if not self._connection:
            self._connection = socket.socket(socket.AF_UNIX)
            self._connection.settimeout(20)
            self._connection.connect(str(self.path))
        self._connection.sendall(data)
