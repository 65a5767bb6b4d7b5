"""Trains the orientation network, on rolled prints with labels and live prints without.

Live fingers are model-labelled: each is taught the class that the network gives to all its impressions
together, so an impression that hides the delta learns from those that show it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fpd.classify.experts.orientation_net import CANVAS_CELLS, MODEL_FILE, canvas
from fpd.classify.odds import MIRRORED_CLASSES
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.restorer import Restorer
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES, HenryClass
from training.augmentation import Augmenter, Variety
from training.experts.flow_dataset import FlowDataset
from training.experts.self_labels import finger_label
from training.export import export_onnx
from training.layers import Residual, channels_last_kernels, layer
from training.muon import Optimiser
from training.prints import ListedPrint
from training.quantising import Inputs, quantise
from training.smudging import OtherFlows, other_flows
from training.training_set import Size, TrainingSet


@dataclass(frozen=True)
class OrientationHyperparameters:
    steps: int = 7000
    pairs: int = 192  # of impressions of one finger, in each step
    width: int = 24
    live_share: float = 0.12
    sideways_share: float = 0.11  # turned by whole quarters, to teach which way is up
    agreement: float = 0.45  # from about 1, labels get worse; at 2.5, every print gets the same one


HYPERPARAMETERS = {
    Size.FULL: OrientationHyperparameters(),
    Size.BRIEF: OrientationHyperparameters(steps=2800, pairs=48),
    Size.TRIAL: OrientationHyperparameters(steps=10, pairs=8, width=8),
}
VARIETY = Variety(
    turn_degrees=9,
    flat_share=0.42,
    fragment_share=0.07,
    misplaced_share=0.2,  # so that the network knows when it has not seen enough
    tilted_share=0.25,
    residue_share=0.35,
    shift_cells=4,
)
FLAT_SHARE_OF_PARTS = 0.17  # thinned and live prints show only part of the finger already
LIVE_MISPLACED_SHARE = 0.4
TURN_WEIGHT = 0.3  # in the loss, of telling which way is up against telling the class
LABELLING_BATCH = 64  # canvases at once, to bound the memory
TYPICAL_PRINTS = 200  # that show the range of each layer's values
REPORT_STEPS = 350
FORM_WEIGHTS = {"full": 2.2, "small": 0.9, "thinned": 1.0}  # whole prints are the fewest, and the most real
RELABEL_AT = (0.3, 0.55, 0.8)  # shares of the training after which live fingers are labelled afresh


def _cross(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    return one[:, :1] * other[:, 1:] - one[:, 1:] * other[:, :1]


def _with_bends(canvas: torch.Tensor) -> torch.Tensor:
    """Five more planes: the smoothed direction, its turn across and down, and whether it bends or fans out.

    These are products of neighbours, which a small network would take long to learn.
    """
    vectors = canvas[:, :2]
    length = canvas[:, 2:]
    box = torch.full((2, 1, 3, 3), 1 / 9, device=canvas.device)  # onnxruntime's own pooling is slow
    smooth = nn.functional.conv2d(vectors * length, box, padding=1, groups=2)
    unit = smooth / (smooth.square().sum(1, keepdim=True) + 1e-3).sqrt() * (length > 0)
    padded = nn.functional.pad(unit, (1, 1, 1, 1))
    across = _cross(padded[..., 1:-1, :-2], padded[..., 1:-1, 2:])
    down = _cross(padded[..., :-2, 1:-1], padded[..., 2:, 1:-1])
    bend = (across * across - down * down) * unit[:, :1] + 2 * across * down * unit[:, 1:]
    return torch.cat([canvas, 0.7 * unit, 1.5 * across, 1.5 * down, 2 * bend], 1)


class OrientationNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            layer(8, width, 4, 2),
            Residual(width),
            layer(width, 2 * width, 3, 2),
            Residual(2 * width),
            Residual(2 * width),
            layer(2 * width, 4 * width, 3, 2),
            Residual(4 * width),
            Residual(4 * width),
        )
        self.head = nn.Sequential(
            nn.Linear(8 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, len(CLASSES) + 4)
        )

    def forward(self, canvas: torch.Tensor) -> torch.Tensor:
        """The strongest responses say what is there, and the mean ones how much of the finger is in view."""
        features = self.features(_with_bends(canvas).contiguous(memory_format=torch.channels_last))
        logits: torch.Tensor = self.head(torch.cat([features.amax((2, 3)) / 3, features.mean((2, 3))], 1))
        return logits


def _lying_any_way(
    vectors: torch.Tensor, targets: torch.Tensor, sideways_share: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Canvases, class targets and quarter turns. Both impressions of a pair are mirrored and turned alike."""
    mirror, sideways, way = torch.rand(3, len(vectors) // 2, device=vectors.device).repeat_interleave(2, 1)
    vectors = torch.where(mirror[:, None, None] < 0.5, vectors.flip(2).conj(), vectors)
    targets = torch.where(mirror[:, None] < 0.5, targets[:, MIRRORED_CLASSES], targets)
    turns = (1.5 + 2 * way).long() * (sideways < sideways_share)  # upside down is the likeliest
    for quarters in (1, 2, 3):
        turned = vectors.rot90(quarters, (1, 2)) * (-1) ** quarters
        vectors = torch.where(turns[:, None, None] == quarters, turned, vectors)
    return torch.stack([vectors.real, vectors.imag, vectors.abs()], 1), targets, turns


def _loss(logits: torch.Tensor, targets: torch.Tensor, turns: torch.Tensor, agreement: float) -> torch.Tensor:
    """Half asks for both labels of a cross-referenced print, half for either.

    A search needs two touches to get the same class, right or not, so the chance of that is asked for too.
    """
    log_p = logits[:, : len(CLASSES)].log_softmax(1)
    both = -(targets * log_p).sum(1)
    either = -(log_p + (targets / targets.amax(1, keepdim=True) + 1e-9).log()).logsumexp(1)
    apart = -(log_p[0::2] + log_p[1::2]).logsumexp(1).repeat_interleave(2)
    classes = ((both + either) / 2 + agreement * apart) * (turns == 0)
    return classes.mean() + TURN_WEIGHT * nn.functional.cross_entropy(logits[:, len(CLASSES) :], turns)


def _label_fingers(
    network: OrientationNet,
    live: Sequence[ListedPrint],
    others: Mapping[ListedPrint, OtherFlows],
    device: torch.device,
) -> torch.Tensor:
    canvases = np.stack([canvas(OrientationField.from_bytes(others[listed].restored)) for listed in live])
    network.eval()
    with torch.no_grad():
        batches = torch.split(torch.as_tensor(canvases, device=device), LABELLING_BATCH)
        logits = torch.cat([network(batch)[:, : len(CLASSES)] for batch in batches])
    network.train()
    log_p = logits.log_softmax(1).cpu()
    fingers = np.array([listed.finger for listed in live])
    labels = {finger: finger_label(log_p[fingers == finger]) for finger in set(fingers)}
    return torch.from_numpy(np.array([labels[finger] for finger in fingers]))


def _chances(rolled: Sequence[ListedPrint]) -> NDArray[np.float64]:
    """Every class is as likely among whole prints as among thinned ones, so the outline tells nothing."""
    weights = np.array([FORM_WEIGHTS[listed.source] for listed in rolled])
    thinned = np.array([listed.source == "thinned" for listed in rolled], int)
    is_loop = np.array([listed.labels[0] in "LR" for listed in rolled])
    # Mirroring makes one kind of the two loops, which then counts for two classes.
    labels = np.where(
        is_loop, CLASSES.index(HenryClass.LEFT_LOOP), [CLASSES.index(p.labels[0]) for p in rolled]
    )
    kinds = 2 * labels + thinned
    evened = weights * np.bincount(thinned, weights)[thinned] / np.bincount(kinds, weights)[kinds]
    evened[is_loop] *= 2
    chances: NDArray[np.float64] = evened / evened.sum()
    return chances


def _shares(prints: Sequence[ListedPrint], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Each print's share of flat impressions, and of misplaced ones."""
    flat = [VARIETY.flat_share if p.source in ("full", "small") else FLAT_SHARE_OF_PARTS for p in prints]
    misplaced = [VARIETY.misplaced_share if p.labels else LIVE_MISPLACED_SHARE for p in prints]
    return torch.tensor(flat, device=device)[:, None, None], torch.tensor(misplaced, device=device)[
        :, None, None
    ]


def fit(training_set: TrainingSet, hyperparameters: OrientationHyperparameters) -> OrientationNet:
    """On a GPU if there is one. Several train at once, so progress is in lines and not in a bar."""
    rolled = training_set.rolled
    live = training_set.live
    others = other_flows(training_set)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(training_set.seed)
    generator = torch.Generator(device).manual_seed(training_set.seed + 1)  # or it repeats the draws of pairs
    network = OrientationNet(hyperparameters.width).to(device)
    optimiser = Optimiser(network, channels_last_kernels(network), hyperparameters.steps, adam_rate=0.008)
    dataset = FlowDataset([*rolled, *live], others, device)
    augmenter = Augmenter(2 * hyperparameters.pairs, CANVAS_CELLS, generator)
    flat_shares, misplaced_shares = _shares([*rolled, *live], device)

    # Live prints have no chance of being drawn until they are labelled.
    for_live = 0, len(live)
    chances = torch.as_tensor(np.pad(_chances(rolled), for_live), device=device)
    targets = torch.as_tensor(np.pad([listed.target for listed in rolled], (for_live, (0, 0))), device=device)
    live_odds = hyperparameters.live_share / (1 - hyperparameters.live_share)
    relabel_steps = [int(share * hyperparameters.steps) for share in RELABEL_AT]

    for step in range(hyperparameters.steps):
        if live and step in relabel_steps:
            targets[len(rolled) :] = _label_fingers(network, live, others, device)
            chances[len(rolled) :] = live_odds / len(live)
        rows = dataset.pairs(chances, hyperparameters.pairs)
        owners = dataset.owners[rows]
        variety = replace(VARIETY, flat_share=flat_shares[owners], misplaced_share=misplaced_shares[owners])
        impressions = augmenter.impressions(dataset.windows[rows], dataset.places[rows], variety)
        canvases, wanted, turns = _lying_any_way(impressions, targets[owners], hyperparameters.sideways_share)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            logits = network(canvases)
        optimiser.step(_loss(logits.float(), wanted, turns, hyperparameters.agreement))
        if (step + 1) % REPORT_STEPS == 0:
            print(f"orientation-net: step {step + 1} of {hyperparameters.steps}", flush=True)
    return network.cpu()


def _typical_inputs(training_set: TrainingSet) -> Iterator[Inputs]:
    prints = [*training_set.rolled, *training_set.live]
    rng = np.random.default_rng(training_set.seed)
    restorer = Restorer()
    for index in rng.permutation(len(prints))[: training_set.size.scaled(TYPICAL_PRINTS)]:
        flow = restorer.restore(map_ridges(prints[index].frame()))
        yield {"canvas": np.stack([canvas(flow), canvas(flow.mirrored()), canvas(flow.turned(2))])}


def save(network: OrientationNet, training_set: TrainingSet, folder: Path) -> None:
    path = folder / MODEL_FILE
    export_onnx(network, path, canvas=torch.zeros(1, 3, CANVAS_CELLS, CANVAS_CELLS))
    layers = "/features/features.0/features.0.0/Conv", "/features/features.7/Add"
    quantise(path, *layers, _typical_inputs(training_set))


def train(training_set: TrainingSet, folder: Path) -> None:
    save(fit(training_set, HYPERPARAMETERS[training_set.size]), training_set, folder)
