"""Frames of each kind that the checks must tell apart, made from good prints or from nothing.

Each function takes a generator last. Prints are (height, width) uint8 at 500 dpi.
"""

import cv2
import numpy as np

MODULE_SHAPES = [(288, 256), (192, 192), (288, 208)]  # of the UART modules
PACKET_PIXELS = [64, 128, 256, 512]  # two to a byte


def as_grey(values):
    return np.ascontiguousarray(np.clip(values, 0, 255).round(), np.uint8)


def one_of(choices, rng):
    return choices[rng.integers(len(choices))]


def grain(shape, sigma, rng):
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma)
    return noise / noise.std()


def ridges_of(pixels):
    """The ridges without the shading, and their local size."""
    grey = pixels.astype(np.float32)
    ridges = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 4)
    return ridges, np.sqrt(cv2.GaussianBlur(ridges**2, (0, 0), 8))


def middle(pixels, shape):
    """The part round the centre of the ridges, with the edge repeated if the print is smaller."""
    pixels = np.pad(
        pixels, [(0, max(want - have, 0)) for want, have in zip(shape, pixels.shape, strict=True)], "edge"
    )
    moments = cv2.moments(ridges_of(pixels)[1] ** 2)
    centre = np.array([moments["m01"], moments["m10"]]) / moments["m00"]
    top, left = np.clip(centre - np.array(shape) / 2, 0, np.array(pixels.shape) - shape).astype(int)
    return pixels[top : top + shape[0], left : left + shape[1]]


def scaled(pixels, scale):
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=interpolation)


# Poor prints, which are still of use.


def _dotted(pixels, noise, threshold, rng):
    """From 0 to 1, where skin touches that reaches the platen only with the bumps on its ridges."""
    ridges, size = ridges_of(pixels)
    skin = np.clip(4 * size / np.percentile(size, 90) - 1, 0, 1)
    height = -ridges / (size + 1) + noise * grain(pixels.shape, rng.uniform(1, 1.6), rng)
    return skin * np.clip(height - threshold + 0.25 * grain(pixels.shape, 15, rng), 0, 1)


def speckled(pixels, rng):
    """Fine ridges that are broken into specks, on a shaded platen."""
    pixels = scaled(pixels, rng.uniform(0.8, 1))
    dark = cv2.GaussianBlur(_dotted(pixels, rng.uniform(0.9, 1.5), -0.2, rng), (0, 0), 0.7)
    platen = 170 + 12 * grain(pixels.shape, 20, rng) + 2 * grain(pixels.shape, 0.6, rng)
    return as_grey(platen * (1 - rng.uniform(0.5, 0.8) * dark))


def grainy(pixels, rng):
    """With a sensor's noise all over, about as strong as the ridges."""
    strength = rng.uniform(0.7, 1.5) * np.percentile(ridges_of(pixels)[1], 80)
    return as_grey(pixels + strength * grain(pixels.shape, rng.uniform(0.3, 1.2), rng))


def dry(pixels, rng):
    dark = _dotted(pixels, rng.uniform(0.6, 1.1), rng.uniform(0.5, 1.1), rng)
    return as_grey(245 - rng.uniform(150, 500) * dark) // 16 * 17


def wet(pixels, rng):
    """The valleys are thin, broken lines in a dark print."""
    size = ridges_of(pixels)[1]
    skin = np.clip(4 * size / np.percentile(size, 90) - 1, 0, 1)
    valleys = _dotted(~pixels, rng.uniform(0.3, 0.7), rng.uniform(0.6, 1.1), rng)
    return as_grey(250 - 160 * skin * (1 - np.minimum(2 * valleys, 1)))


# Uploads that went wrong.


def upload(pixels, rng):
    """As a UART module sends it, at four bits."""
    return middle(pixels, one_of(MODULE_SHAPES, rng)) // 16 * 17


def with_wrong_row_length(pixels, rng):
    sent = upload(pixels, rng)
    width = sent.shape[1] + one_of([-64, -48, -16, -8, -4, -2, -1, 1, 2, 4, 8, 16, 48, 64], rng)
    return np.resize(sent, (sent.size // width, width))


def with_shuffled_packets(pixels, rng):
    sent = upload(pixels, rng)
    return rng.permutation(sent.reshape(-1, one_of(PACKET_PIXELS, rng))).reshape(sent.shape)


def with_shuffled_blocks(pixels, rng):
    sent = upload(pixels, rng)
    return rng.permutation(sent.reshape(one_of([12, 24, 48], rng), -1)).reshape(sent.shape)


def with_lost_bytes(pixels, rng):
    """Everything after each loss is shifted along its row. Whole rows alone would do no harm."""
    sent = upload(pixels, rng)
    stream = sent.ravel()
    for _ in range(rng.integers(2, 12)):
        start = rng.integers(sent.size // 5, 4 * sent.size // 5)
        stream = np.delete(stream, np.s_[start : start + one_of([30, 64, 128], rng)])
    return np.pad(stream, (0, sent.size - stream.size)).reshape(sent.shape)


def with_swapped_nibbles(pixels, rng):
    """Of an image with eight bits a pixel."""
    sent = middle(pixels, one_of(MODULE_SHAPES, rng))
    return sent << 4 | sent >> 4


def memory_dump(rng):
    """What a module sends if its buffer holds no image: empty memory, data, and tables of smooth values."""
    height, width = one_of(MODULE_SHAPES, rng)
    bands = []
    for rows in np.diff([0, *np.sort(rng.choice(np.arange(1, height), 4, replace=False)), height]):
        y, x = np.indices((rows, width))
        distance = np.hypot(x % (width // rng.integers(1, 3)) - rng.uniform(0, 99), rng.uniform(1, 3) * y)
        table = distance / rng.uniform(8, 25)
        data = rng.integers(16, size=y.shape) * (rng.random(y.shape) < rng.uniform(0.1, 1))
        bands.append(one_of([0 * y, data, table, table], rng))
    return as_grey(np.vstack(bands).astype(int) % 16 * 17)


# Parts of prints, and prints in company.


def strip(pixels, rng):
    """A band of sharp ridges across an empty frame, either way."""
    depth = rng.integers(24, 72)
    whole = middle(pixels, (288, 256))
    start = rng.integers(60, 130)
    band = np.s_[start : start + depth, :] if rng.random() < 0.5 else np.s_[:, start : start + depth]
    if rng.random() < 0.5:
        return whole[band].copy()
    frame = np.full_like(whole, np.percentile(whole, 95))
    frame[band] = whole[band]
    return frame


def _on_paper(pixels):
    return as_grey(pixels * (245 / np.percentile(pixels, 95)))


def _lay(card, pixels, top, left):
    place = card[top : top + pixels.shape[0], left : left + pixels.shape[1]]
    np.minimum(place, _on_paper(pixels)[: place.shape[0], : place.shape[1]], out=place)


def _card(shape, heading, rng):
    card = as_grey(245 + 2 * grain(shape, 1, rng))
    cv2.putText(card, heading, (int(rng.integers(20, 120)), 45), 0, 1.1, 20, 3, cv2.LINE_AA)
    cv2.rectangle(card, (2, 2), (shape[1] - 3, shape[0] - int(rng.integers(3, 120))), 20, 3)
    for _ in range(rng.integers(3)):
        stroke = rng.integers(0, shape[::-1]) + rng.integers(-60, 60, (6, 2)).cumsum(axis=0)
        cv2.polylines(card, [stroke.astype(np.int32)], False, 70, 3, cv2.LINE_AA)
    return card


def with_a_sliver(rolled, neighbour, rng):
    """A rolled print in its box on a card, into which the rim of the next finger reaches."""
    width = int(rng.integers(30, 90))
    gap = int(rng.integers(-20, 30))
    card = _card((752, 800), "2. RIGHT INDEX", rng)
    _lay(card, neighbour[:, -width - 60 : -60], int(rng.integers(70, 200)), 0)
    _lay(card, rolled[:480, 30:], 110, width + gap)
    return card if rng.random() < 0.5 else card[:, ::-1].copy()


def slap(prints, rng):
    """Four flat fingers on a card, close or apart."""
    card = _card((1000, 1608), "LEFT FOUR FINGERS TAKEN SIMULTANEOUSLY", rng)
    pitch = rng.integers(280, 380)
    for number, (pixels, top) in enumerate(zip(prints, (380, 130, 70, 200), strict=True)):
        _lay(card, middle(pixels, (420, 300)), top + int(rng.integers(60)), 40 + number * pitch)
    return card


# No prints at all.


def noise(rng):
    shape = one_of([*MODULE_SHAPES, (480, 400)], rng)
    across, down = rng.uniform(0.3, 3) * rng.uniform(0.6, 1.6, 2)
    values = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), across, sigmaY=down)
    if rng.random() < 0.3:  # only waves as long as those of ridges
        values -= cv2.GaussianBlur(values, (0, 0), 3)
    return as_grey(128 + rng.uniform(15, 90) * values / values.std())


def writing(rng):
    page = np.full(one_of([*MODULE_SHAPES, (480, 400)], rng), 255, np.uint8)
    size = np.exp(rng.uniform(np.log(0.25), np.log(1.2)))
    font = int(rng.integers(8))
    for y in range(12, len(page), round(size * rng.uniform(26, 45))):
        line = "".join(rng.choice(list("etaoin shrdluTW10"), 120))
        cv2.putText(page, line, (3, y), font, size, 0, 1 + int(size > 0.8), cv2.LINE_AA)
    return _turned(page, one_of([0, 0, 90, rng.uniform(0, 180)], rng))


def _turned(pixels, degrees):
    turn = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(pixels, turn, pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def pattern(rng):
    """Stripes, a weave or a bar code, with a little noise."""
    shape = one_of([*MODULE_SHAPES, (480, 400)], rng)
    y, x = np.indices(shape)
    angle = one_of([0, np.pi / 2, rng.uniform(0, np.pi)], rng)
    along = (x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / rng.uniform(6, 14)
    across = (y * np.cos(angle) - x * np.sin(angle)) * 2 * np.pi / rng.uniform(6, 14)
    bars = rng.choice([-1, 1], 999)[(along / 2).astype(int)]
    waves = one_of([np.cos(along), np.sign(np.cos(along)), np.cos(along) * np.cos(across), bars], rng)
    return as_grey(128 + 90 * waves + rng.uniform(0, 20) * grain(shape, 0.7, rng))
