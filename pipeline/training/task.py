"""What a network is trained to do, and how it is validated."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
from lightning.fabric import Fabric
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...models.batch import Batch
from ...models.network import Network
from ..inference.batches import Pairs, ordered_batches, shuffled_batches
from ..inference.feed import Feed, Step
from ..inference.micro_batches import MicroBatches
from ..inference.predict import BATCH_SIZE, apply, in_seconds, propose
from ..inference.tensors import upload
from ..metrics import Truth, ranked_spans, score
from ..records import Moment
from ..settings.training import TrainingSettings
from .cuda_graphs import Objective, Replayed
from .loop import Task, gather
from .negatives import Fits, draw_rivals, rival_pairs

VALIDATION_METRICS = ("R1@0.5", "R1@0.7", "mIoU")
RIVALS = 1  # sentences of other videos that the relevance head sees for each of a video's own
CLEAR_GAIN = 1.64  # standard errors: chance gives as much one time in twenty
FEWEST_MOMENTS = 5  # from which a standard error means anything


@dataclass(frozen=True)
class Validation:
    """Answers the validation queries, each on one of the devices."""

    fabric: Fabric
    feed: Feed
    parts: MicroBatches

    def answers(self, network: Network) -> list[list[Moment]]:
        """Return each query's best moment. A missing video's queries get none."""
        val, fabric = self.feed, self.fabric
        mine = np.array_split(val.pairs[np.argsort(val.pairs[:, 0], kind="stable")], fabric.world_size)
        batches = ordered_batches(mine[fabric.global_rank], BATCH_SIZE)
        proposals = apply(partial(propose, network.eval(), count=1), val, batches, self.parts)
        moments: list[list[Moment]] = [[] for _ in val.split.queries]
        for query, best in gather(fabric, [(query, proposal.candidates) for query, proposal in proposals]):
            start_s, end_s, confidence = in_seconds(best, val.durations_s[val.pairs[query, 0]])[0].tolist()
            moments[val.positions[query]].append(Moment(val.queries[query].video, start_s, end_s, confidence))
        return moments

    def scores(self, network: Network) -> dict[str, float]:
        scores = score(self.feed.split.queries, self.answers(network))
        return {name: scores[name] for name in VALIDATION_METRICS}

    def label_free(self) -> list[list[Moment]]:
        """Return the same for the encoder alone."""
        answers = dict(zip(self.feed.positions, self.feed.label_free(), strict=True))
        count = len(self.feed.split.queries)
        return [list(answers[query].moments[:1]) if query in answers else [] for query in range(count)]

    def clearly_better(self, network: Network, other: list[list[Moment]]) -> bool:
        """Tell whether `network` gains more IoU than chance would. Sentences about one moment count once."""
        queries = self.feed.split.queries
        ours, theirs = (
            Truth.of(queries).ious(ranked_spans(each))[:, 0] for each in (self.answers(network), other)
        )
        by_moment = defaultdict(list)
        for query, gain in zip(queries, ours - theirs, strict=True):
            by_moment[query.video, query.windows_s].append(gain)
        gains = np.array([np.mean(each) for each in by_moment.values()])
        if len(gains) < FEWEST_MOMENTS:
            return False
        return bool(gains.mean() > CLEAR_GAIN * gains.std(ddof=1) / math.sqrt(len(gains)))


def training_task(network: Network, settings: TrainingSettings, train: Feed, validation: Validation) -> Task:
    """One pass teaches both heads: where each moment is, and that other videos' sentences do not fit."""
    # These two are drawn for each epoch, so that no gradient depends on how a batch is divided.
    spans = np.zeros((len(train.queries), 2), dtype=np.float32)  # the truth, in fractions
    rivals = np.zeros((len(train.queries), RIVALS), dtype=np.int64)
    fits = Fits(train)

    def plan(rng: np.random.Generator) -> list[Pairs]:
        draws = rng.integers([len(query.windows_s) for query in train.queries])  # one of several true windows
        windows_s = np.array(
            [query.windows_s[draw] for query, draw in zip(train.queries, draws, strict=True)]
        )
        spans[:] = (windows_s / train.durations_s[train.pairs[:, :1]]).clip(0, 1)
        rivals[:] = draw_rivals(train, rng, RIVALS)
        return shuffled_batches(train.pairs, settings.batch_size, settings.queries_per_video, rng)

    def objective(batch: Batch, truth: Tensor, wanted: Tensor | None = None) -> Tensor:
        if wanted is None:
            return network.loss(network(batch), truth)
        prediction = network(batch, len(truth), relevance=True)
        relevance = binary_cross_entropy_with_logits(prediction.relevance, wanted) / len(network.members)
        # The relevance loss adds its gradient but not its value, so the log shows the moments' loss alone.
        return network.loss(prediction, truth) + (relevance - relevance.detach())

    # A recording allows no other thread to use the GPU, as the readers of streamed videos do.
    replays = settings.cuda_graphs and train.device.type == "cuda" and train.holds_all
    run: Objective = Replayed(network, objective) if replays else objective

    def loss(step: Step, part: slice) -> Tensor:
        pairs = step.pairs[part]
        truth = upload(spans[pairs[:, 1]], train.device)
        if network.relevance is None:
            return run(step.batch(part), truth)
        wanted = upload(fits.of(np.concatenate([pairs, rival_pairs(pairs, rivals)])), train.device)
        return run(step.batch(part, rivals[pairs[:, 1]]), truth, wanted)

    return Task(
        network, settings, settings.epochs_for(len(train.queries)), train, plan, loss, validation.scores
    )
