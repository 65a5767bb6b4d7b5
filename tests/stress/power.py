"""An emulated power cut: of what a killed process wrote and did not sync, any part is lost.

The process must have synced.c preloaded, and `Disk.synced` in its SYNCED variable.
"""

import shutil

SECTOR_BYTES = 512


class Disk:
    """All that `folder` holds when this is made is safely stored."""

    def __init__(self, folder, synced):
        self._folder, self.synced = folder, synced
        shutil.rmtree(synced, ignore_errors=True)
        synced.mkdir()
        for name, inode in self._names().items():
            shutil.copy(folder / name, synced / inode)
        (synced / "names").write_text("".join(f"{inode} {name}\n" for name, inode in self._names().items()))

    def cut_power(self, rng):
        """Each name, length and sector is either as last synced or as last written."""
        survival = rng.choice([0, 0.5, 0.95])
        listed = (line.split(" ", 1) for line in (self.synced / "names").read_text().splitlines())
        sure, latest = {name: inode for inode, name in listed}, self._names()
        written = {inode: (self._folder / name).read_bytes() for name, inode in latest.items()}
        for name in sorted(sure | latest):
            (path := self._folder / name).unlink(missing_ok=True)
            if inode := (latest if rng.random() < survival else sure).get(name):
                old = copy.read_bytes() if (copy := self.synced / inode).exists() else b""
                path.touch(0o600)
                path.write_bytes(_torn(old, written.get(inode, old), survival, rng))

    def _names(self):
        return {path.name: str(path.stat().st_ino) for path in self._folder.iterdir() if path.is_file()}


def _torn(old, new, survival, rng):
    size = len(new if rng.random() < survival else old)
    old, new = old.ljust(size, b"\0"), new + old[len(new) :]
    starts = range(0, size, SECTOR_BYTES)
    return b"".join((new if rng.random() < survival else old)[at : at + SECTOR_BYTES] for at in starts)[:size]
