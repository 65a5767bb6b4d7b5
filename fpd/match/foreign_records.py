"""Recognises data that is no standard minutiae record, so that a refusal can say what it is instead."""

MAGIC = b"FMR\0"
NBIS_HEADER_BYTES = 26
_NBIS_MINUTIA_BYTES = 6
_VERSIONS = (b" 20\0", b"020\0", b"030\0", b"035\0")
_OTHER_FORMATS = {
    b"RklSA": "an image record as Base64 text; decode it first",
    b"FSK\0": "a skeleton record (ISO 19794-8), not a minutiae record",
    b"Rk1SA": "a minutiae record as Base64 text; decode it first",
    b"464d5200": "a minutiae record as hexadecimal text; decode it first",
    b"464D5200": "a minutiae record as hexadecimal text; decode it first",
}
# PNG, JPEG, the two forms of JPEG 2000, WSQ, the two of TIFF, and BMP.
_IMAGE_STARTS = (
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"\0\0\0\x0cjP",
    b"\xff\x4f\xff",
    b"\xff\xa0",
    b"II*",
    b"MM\0*",
    b"BM",
)


def has_nbis_header(data: bytes) -> bool:
    """Recognise nbis-py's header. It starts as ISO's of 2005, but has no resolution, and ends in a count."""
    if len(data) < NBIS_HEADER_BYTES or not data.startswith(MAGIC + b" 20\0"):
        return False
    count = data[NBIS_HEADER_BYTES - 1]
    length = NBIS_HEADER_BYTES + _NBIS_MINUTIA_BYTES * count
    stated_length = int.from_bytes(data[8:12])
    has_resolution = any(data[18:21])
    return stated_length == length and not has_resolution


def without_magic(data: bytes) -> str:
    """Say why data that does not start with MAGIC is refused."""
    if not data:
        return "the record is empty"
    if MAGIC.startswith(data):
        return f"the record is cut short: it ends after {len(data)} bytes"
    starts = [data.index(MAGIC + version) for version in _VERSIONS if MAGIC + version in data]
    if starts:
        return (
            f"the minutiae record follows {min(starts)} bytes of another header, such as a maker's; "
            "remove what comes before 'FMR'"
        )
    if data.startswith(_IMAGE_STARTS):
        return "this is a plain image, not a standard record; `fpd enroll` takes those"
    for start, name in _OTHER_FORMATS.items():
        if data.startswith(start):
            return f"this is {name}"
    return "not an ISO 19794-2 or ANSI 378 minutiae record: it does not start with 'FMR' and a zero byte"
