"""Imitates another impression of the skin that a patch of minutiae shows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from fpd.match.patch import Patch, cell_centres, guess_cells
from fpd.match.template import TEXTURE_CELL_PX

LEAST_CLARITY = 0.15  # no minutia is found in a cell that is less clear
BORDER_PX = 5  # nor this near the edge of a sensor

Places = NDArray[np.complex128]


def _complex_normal(rng: np.random.Generator, size: int) -> Places:
    return rng.normal(size=size) + 1j * rng.normal(size=size)


def _blotches(rng: np.random.Generator, shape: tuple[int, ...], sigma_cells: float) -> NDArray[np.float64]:
    """Smooth noise of about unit variance."""
    return np.asarray(gaussian_filter(rng.normal(size=shape), sigma_cells) * 3.5 * sigma_cells)


def cell_of(places: Places, shape: tuple[int, ...]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    rows, columns = (np.floor(px / TEXTURE_CELL_PX).astype(int) for px in (places.imag, places.real))
    return rows.clip(0, shape[0] - 1), columns.clip(0, shape[1] - 1)


def select(patch: Patch, kept: NDArray[np.bool_] | NDArray[np.intp]) -> Patch:
    columns = ("places", "angles", "qualities", "kinds")
    return replace(patch, **{name: getattr(patch, name)[kept] for name in columns})


def mirrored(patch: Patch) -> Patch:
    """As good as another person's finger."""
    return replace(
        patch,
        places=patch.doubled.shape[1] * TEXTURE_CELL_PX - patch.places.conj(),
        angles=np.pi - patch.angles,
        doubled=patch.doubled[:, ::-1].conj(),
        log_periods=patch.log_periods[:, ::-1],
        clarities=patch.clarities[:, ::-1],
        past_ridge=None if patch.past_ridge is None else -patch.past_ridge[:, ::-1].conj(),
    )


def bare(patch: Patch) -> Patch:
    """As it would be after a standard record."""
    doubled, log_periods, clarities = guess_cells(patch.places, patch.angles, *patch.doubled.shape)
    cells = doubled, log_periods, clarities
    return Patch(patch.places, patch.angles, patch.qualities, patch.kinds, *cells, measured=False)


def stretched(patch: Patch, rng: np.random.Generator, strain: float) -> Patch:
    """Skin that is sheared and bent by about `strain`, a share of each length."""
    centres = cell_centres(*patch.doubled.shape)
    middle = centres.mean()
    zoom, shear = _complex_normal(rng, 2) * strain * (0.35, 0.5)
    waves = _complex_normal(rng, 3) / 90
    pushes = _complex_normal(rng, 3) * 32 * strain
    phases = rng.random(3)

    def shift(places: Places) -> Places:
        bends = np.sin((places[..., None] * waves).real + 2 * np.pi * phases) @ pushes
        return np.asarray(zoom * (places - middle) + shear * (places - middle).conj() + bends)

    def carried(places: Places, directions: Places) -> Places:
        return directions + shift(places + directions) - shift(places)

    sources = centres - shift(centres - shift(centres))
    pulled = sources / TEXTURE_CELL_PX - (0.5 + 0.5j)
    cells = np.dstack([patch.doubled, patch.log_periods, np.ones(centres.shape)]) * patch.clarities[..., None]
    cells = np.pad(cells, ((1, 2), (1, 2), (0, 0)))
    y = pulled.imag.clip(-1, centres.shape[0]) + 1
    x = pulled.real.clip(-1, centres.shape[1]) + 1
    row = y.astype(int)
    column = x.astype(int)
    down = y[..., None] % 1
    right = x[..., None] % 1
    mixed = (1 - down) * ((1 - right) * cells[row, column] + right * cells[row, column + 1])
    mixed += down * ((1 - right) * cells[row + 1, column] + right * cells[row + 1, column + 1])
    along = np.exp(0.5j * np.angle(mixed[..., 0]))
    moved = carried(sources, along)
    across = np.abs((carried(sources, 1j * along) * moved.conj()).imag / np.abs(moved))
    return replace(
        patch,
        places=patch.places + shift(patch.places),
        angles=np.angle(carried(patch.places, np.exp(1j * patch.angles))),
        doubled=(moved / np.abs(moved)) ** 2,
        log_periods=mixed[..., 1].real / (mixed[..., 2].real + 1e-9) + np.log(across),
        clarities=mixed[..., 2].real,
        past_ridge=None,
    )


def worn(patch: Patch, rng: np.random.Generator) -> tuple[Patch, NDArray[np.intp]]:
    """Part of the skin, measured with errors. Also which minutia each one was, or -1 for a false one."""
    shape = patch.doubled.shape
    count = len(patch.places)
    harm = rng.uniform(0.2, 1.2)
    centres = cell_centres(*shape)
    middle = centres.mean() + 45 * _complex_normal(rng, 1)
    touching = np.clip((rng.uniform(95, 260) - np.abs(centres - middle)) / 24, 0, 1)
    clarities = (
        patch.clarities * touching * np.clip(1 + harm * (0.3 * _blotches(rng, shape, 2) - 0.1), 0, 1.2)
    )
    unsure = 1.4 - patch.clarities
    doubled = patch.doubled * np.exp(0.13j * harm * unsure * _blotches(rng, shape, 0.9))
    log_periods = patch.log_periods + 0.05 * harm * unsure * _blotches(rng, shape, 1.2) + rng.normal(0, 0.015)

    false = rng.choice(centres.ravel(), rng.poisson(harm * centres.size / 45))
    false += 5 * _complex_normal(rng, len(false))
    false_angles = np.angle(doubled[cell_of(false, shape)]) / 2 + np.pi * rng.integers(2, size=len(false))
    slips = (2.4 * rng.normal(size=count) + 1.1j * rng.normal(size=count)) * np.exp(1j * patch.angles)
    places = np.append(patch.places + slips * (0.5 + harm) * (1.5 - patch.qualities), false)
    angles = np.append(patch.angles + 0.04 * (0.5 + harm) * rng.standard_t(4, count), false_angles)
    qualities = np.append(patch.qualities + rng.normal(0, 0.13, count), rng.uniform(0.15, 0.7, len(false)))
    lost = np.append(
        rng.random(count) < harm * (0.04 + 0.6 * (1 - patch.qualities)), np.zeros(len(false), bool)
    )
    kept = ~lost & (clarities[cell_of(places, shape)] > LEAST_CLARITY)
    kinds = np.append(patch.kinds, np.ones(len(false), np.uint8))
    whole = Patch(
        places, angles, qualities.clip(0.15, 1), kinds, doubled, log_periods, clarities.clip(0, 1), True
    )
    return select(whole, kept), np.append(np.arange(count), np.full(len(false), -1))[kept]


def cropped(patch: Patch, rng: np.random.Generator) -> Patch:
    """What a small sensor, or a careless touch, shows of it."""
    centres = cell_centres(*patch.doubled.shape)
    middle = np.average(centres, weights=patch.clarities + 1e-9) + 25 * _complex_normal(rng, 1)
    half_width, half_height = rng.uniform(55, 145) * rng.uniform(0.85, 1.15, 2)

    def depth(places: Places) -> NDArray[np.float64]:
        offsets = places - middle
        return np.asarray(np.minimum(half_width - np.abs(offsets.real), half_height - np.abs(offsets.imag)))

    clarities = patch.clarities * np.clip(0.4 + depth(centres) / TEXTURE_CELL_PX, 0, 1)
    return select(replace(patch, clarities=clarities), depth(patch.places) > BORDER_PX)
