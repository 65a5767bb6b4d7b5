"""A camera-based optical reader, or a recording of one, in; its touches out."""

import time
from pathlib import Path

import cv2
import numpy as np

from sensor.frame import Frame
from sensor.scanner import Outage, Scanner, ScannerSettings, ScannerUnavailable
from sensor.touches import TouchDetector
from sensor.watcher import Sightings, Watcher

IDLE_LOOK_S = 0.09  # between looks at an empty platen; the other frames are not even decoded
QUEUED_FRAMES = 5  # a camera keeps up to four frames from when it was last read
RECORDING_FPS = 15.0  # for a recording that does not say


def open_v4l2(address: str, settings: ScannerSettings) -> Scanner:
    return Watcher(Camera(Path(address), settings))


class Camera:
    def __init__(self, path: Path, settings: ScannerSettings) -> None:
        try:
            self._live = path.is_char_device()
            path.open("r+b" if self._live else "rb", buffering=0).close()  # OpenCV does not say why it fails
        except OSError as error:
            raise ScannerUnavailable.from_os_error(error, str(path)) from error
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it warns on every retry
        self._path, self._settings = path, settings
        self._video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_V4L2 if self._live else cv2.CAP_FFMPEG)
        if not self._video.grab():
            self.close()
            raise ScannerUnavailable(
                Outage.UNSUPPORTED,
                f"{path} gives no video; is it a camera, and is no other program using it?",
            )
        empty = self._retrieve()
        self._touches = TouchDetector(empty)
        height, width = self._shape = empty.pixels.shape
        self.description = f"{'camera' if self._live else 'recording'} {path}, {width}×{height}"

    def watch(self) -> Sightings:
        self._touches.forget()
        for _ in range(QUEUED_FRAMES if self._live else 0):
            self._grab()
        period_s = 1 / (max(0.0, self._video.get(cv2.CAP_PROP_FPS)) or RECORDING_FPS)
        looked_at, now = 0.0, time.monotonic()
        while True:
            if not self._live:  # a recording plays at its own pace, and by its own clock
                time.sleep(max(0.0, now + period_s - time.monotonic()))
            self._grab()
            now = time.monotonic() if self._live else now + period_s
            if self._touches.settling or now - looked_at >= IDLE_LOOK_S:
                looked_at, frame = now, self._retrieve()
                if frame.pixels.shape != self._shape:
                    raise ScannerUnavailable(Outage.FAULT, f"{self._path} has changed its picture size")
                yield self._touches.see(frame, now)

    def close(self) -> None:
        self._video.release()

    def _grab(self) -> None:
        if not self._video.grab():
            raise ScannerUnavailable(Outage.UNPLUGGED, f"the video from {self._path} has stopped")

    def _retrieve(self) -> Frame:
        decoded, picture = self._video.retrieve()
        if not decoded:
            raise ScannerUnavailable(Outage.GARBLED, f"{self._path} sent a frame that cannot be decoded")
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if picture.ndim == 3 else picture
        return self._settings.frame(np.asarray(grey, np.uint8))
