"""A loss for studies that have a mask of their lungs, of their lesions, or of both."""

from torch import Tensor, nn
from torch.nn import functional

UNKNOWN = -1.0
SMALL_AREA = 0.005  # of a slice; smaller lesions, and none, weigh as much as one of this size
SMOOTHING = 0.01  # so that a batch without lesions has a gradient of the usual size


class PartialLabelLoss(nn.Module):
    """Cross-entropy plus Dice over the batch, on the pixels whose truth is known.

    In Dice a slice is weighted by one over the root of its marked area. Unweighted, a few severe slices would drown
    the faint lesions of the rest; and a Dice for each slice has no use for those without lesions.

    Logits and targets are (batch, 2, rows, columns): lung, then opacity. A target is from 0 to 1, or UNKNOWN.
    """

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        logits = logits.float().contiguous()
        known, targets = (targets != UNKNOWN).float(), targets.clamp(min=0)
        cross_entropy = functional.binary_cross_entropy_with_logits(logits, targets, weight=known)
        predicted = logits.sigmoid() * known
        marked, found, shared = (each.mean((2, 3)) for each in (targets, predicted, predicted * targets))
        weights = marked.clamp(min=SMALL_AREA).rsqrt()
        dice = ((2 * weights * shared).sum(0) + SMOOTHING) / ((weights * (marked + found)).sum(0) + SMOOTHING)
        return 2 * cross_entropy + 1 - dice.mean()
