"""Trains the network that describes a minutia's surroundings.

Its pairs of minutiae are model-labelled: the matcher finds them in two impressions of a finger, of which
either may be made harder or be mindtct's record. Imitated impressions add variety. The minutiae of a batch
are drawn from groups of look-alikes, so that each has to be told from its nearest rivals.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track

from fpd.match.descriptors import RINGS, describe, surroundings
from fpd.match.entry import Query, pack
from fpd.match.patch import Patch, cut_patch
from fpd.match.scoring import score
from training.errors import TrainingError
from training.matcher.fitting import dense, descend, save, to_network
from training.matcher.impressions import bare, stretched, worn
from training.matcher.makers import extract_all
from training.matcher.prints import find_all_spirals, imitate_touches
from training.matcher.touches import dragged, on_a_small_sensor, spoiled
from training.training_set import TrainingSet

HIDDEN = 256
BITS = 128
IMITATED_PAIRS = 5_000
SURE_SCORE = 45  # from here on, nearly all paired minutiae are truly the same
PARTNERS = 4  # impressions that each is paired with, at most, so that no finger outweighs the others
STEPS = 4000
GROUPS = 16  # of look-alikes in a batch
GROUP = 48
REGROUPINGS = 6  # while it learns, as other minutiae come to look alike
PIVOTS = 256  # minutiae are look-alikes if the same one of these is nearest to them
SHARPNESS = 18.0  # of the softmax over likenesses, which run from -1 to 1
BARE_SHARE = 0.15  # of the imitated impressions have no texture, as after a standard record
MEAN_MINUTIAE = 20_000  # enough to take the mean of
CHUNK = 8192  # minutiae that are described at once
SINE_CHANNELS = [2, 4]  # of the surroundings; a mirror changes their signs


@dataclass(frozen=True, eq=False)
class MinutiaPairs:
    views: torch.Tensor  # (minutiae, features): their surroundings
    fingers: torch.Tensor  # (minutiae,)
    pairs: torch.Tensor  # (pairs, 2): rows of `views` that show one minutia


class _Collection:
    def __init__(self) -> None:
        self._views: list[NDArray[np.float16]] = []
        self._fingers: list[int] = []
        self.pairs: list[NDArray[np.intp]] = []

    def add(self, patch: Patch, finger: int) -> int:
        """Gives the row of the patch's first minutia."""
        first = len(self._fingers)
        self._views.append(surroundings(patch).astype(np.float16))
        self._fingers += [finger] * len(patch.places)
        return first

    def add_real(self, patches: list[Patch], finger: int, rng: np.random.Generator) -> None:
        firsts = [self.add(patch, finger) for patch in patches]
        descriptors = list(map(describe, patches))
        entries = list(map(pack, patches, descriptors))
        for ours, entry in enumerate(entries):
            query = Query(entry, descriptors[ours])
            partners = rng.permutation(np.delete(np.arange(len(patches)), ours))[:PARTNERS]
            scores = score(query.examine(entries[theirs] for theirs in partners))
            for theirs in partners[scores >= SURE_SCORE]:
                self.pairs.append(query.pair(entries[theirs]) + np.array([firsts[ours], firsts[theirs]]))

    def add_imitated(self, patch: Patch, finger: int, rng: np.random.Generator) -> None:
        firsts = []
        origins = []
        for _ in range(2):
            view, origin = worn(stretched(patch, rng, rng.uniform(0.01, 0.08)), rng)
            if len(origin) and rng.random() < BARE_SHARE:
                view = bare(view)
            firsts.append(self.add(view, finger))
            origins.append(origin)
        shared, *places = np.intersect1d(origins[0], origins[1], return_indices=True)
        self.pairs.append((np.column_stack(places) + firsts)[shared >= 0])

    def finish(self) -> MinutiaPairs:
        views = torch.from_numpy(np.concatenate(self._views))
        return MinutiaPairs(views, torch.tensor(self._fingers), torch.from_numpy(np.concatenate(self.pairs)))


def collect_pairs(training_set: TrainingSet) -> MinutiaPairs:
    rng = np.random.default_rng(training_set.seed)
    prints = find_all_spirals(training_set)
    harder = [
        one for way in (dragged, spoiled, on_a_small_sensor) for one in imitate_touches(training_set, way)
    ]
    templates = [(one.finger, one.template()) for one in prints + harder]
    templates += [(one.finger, one.mindtct) for one in extract_all(training_set.live)]
    by_finger = defaultdict(list)
    for finger, template in templates:
        if template.is_searchable:
            by_finger[finger].append(cut_patch(template))
    if not by_finger:
        raise TrainingError("no print shows enough minutiae. Is the column `dpi` right?")
    fingers = list(by_finger.values())
    collection = _Collection()
    for number in track(range(len(fingers)), "Pairing minutiae"):
        collection.add_real(fingers[number], number, rng)
    drawn = rng.integers(len(fingers), size=training_set.size.scaled(IMITATED_PAIRS))
    for number in track(drawn, "Imitating impressions"):
        images = [patch for patch in fingers[number] if patch.measured] or fingers[number]
        collection.add_imitated(images[rng.integers(len(images))], number, rng)
    return collection.finish()


def mirror(views: torch.Tensor) -> torch.Tensor:
    """The surroundings, (..., features), as they are in a mirrored print: as good as another finger's."""
    anchors: list[int] = []
    for _, count, _ in RINGS:
        anchors += [len(anchors) + -place % count for place in range(count)]
    channels = views.reshape(*views.shape[:-1], -1, len(anchors))[..., anchors]
    channels[..., SINE_CHANNELS, :] *= -1
    return channels.flatten(-2)


def fit(examples: MinutiaPairs, steps: int) -> tuple[torch.nn.Sequential, torch.Tensor]:
    """Gives the model, and the mean that it expects to be taken off its inputs."""
    sample = examples.views[torch.randint(len(examples.views), (MEAN_MINUTIAE,))].float()
    mean = (sample + mirror(sample)).mean(dim=0) / 2
    model = dense(len(mean), HIDDEN, BITS)
    pairs = examples.pairs
    regroupings = 0

    @torch.no_grad()
    def by_looks() -> torch.Tensor:
        def codes(rows: torch.Tensor) -> torch.Tensor:
            return torch.sign(model(examples.views[rows].float() - mean))

        pivots = codes(torch.randint(len(examples.views), (PIVOTS,)))
        chunks = torch.split(torch.arange(len(examples.views)), CHUNK)
        nearest = torch.cat([(codes(rows) @ pivots.T).argmax(dim=1) for rows in chunks])
        return pairs[(nearest[pairs[:, 0]] + torch.rand(len(pairs))).argsort()]

    def loss(progress: float) -> torch.Tensor:
        nonlocal pairs, regroupings
        if progress * REGROUPINGS >= regroupings:
            pairs = by_looks() if regroupings else pairs[torch.randperm(len(pairs))]
            regroupings += 1
        rows = pairs[(torch.randint(len(pairs), (GROUPS, 1)) + torch.arange(GROUP)).flatten() % len(pairs)]
        views = examples.views[rows].float()
        half = len(views) // 2
        values = model(torch.cat([views[:half], mirror(views[half:])]) - mean)
        # As in a search: the probe keeps its values, and the entry only their signs.
        probes = values[:, 0] / values[:, 0].abs().sum(dim=1, keepdim=True)
        codes = torch.tanh((2 + 6 * progress) * values[:, 1] / values[:, 1].abs().mean(dim=1, keepdim=True))
        fingers = examples.fingers[rows[:, 0]]
        may_be_the_same = (fingers[:, None] == fingers).fill_diagonal_(False)
        logits = (SHARPNESS * probes @ codes.T).masked_fill(may_be_the_same, -SHARPNESS)
        return torch.nn.functional.cross_entropy(logits, torch.arange(len(rows)))

    descend(model, loss, steps, 6e-3, "Training the descriptor")
    return model, mean


def train(training_set: TrainingSet, folder: Path) -> None:
    examples = collect_pairs(training_set)
    torch.manual_seed(training_set.seed)
    model, mean = fit(examples, training_set.size.scaled(STEPS))
    save(to_network(model, mean, torch.ones_like(mean)), folder, "descriptor", np.float16)
