"""Adjacent-category logits for ordinal classes.

The log-odds of class k against class k - 1 are z[0] + ordinal_freedom * z[k]. The shared score z[0] shifts probability
along the whole order, and z[k] lets one pair of adjacent classes deviate from it slightly.
"""

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_internal
from cuvee.engine.simd.memory import load, store
from cuvee.engine.simd.tiles import fma, zeros
from cuvee.engine.simd.views import Record


@jit_internal
def ordinal_forward(head: Record, row_count: int) -> None:
    """Replace `head.scores` (output_count, row_count) by the softmax logits: the cumulative sums of the log-odds."""
    for row in range(0, row_count, LANE_COUNT):
        shared_score = load(head.scores, 0, row)
        logit = zeros(1, 1)
        store(head.scores, 0, row, logit)
        for k in range(1, head.output_count):
            logit += fma(load(head.scores, k, row), head.ordinal_freedom, shared_score)
            store(head.scores, k, row, logit)


@jit_internal
def ordinal_backward(head: Record, row_count: int) -> None:
    """Replace `head.deltas` (output_count, row_count), the gradient of the logits, by the gradient of z.

    The log-odds of class k are a term of every logit from k on, and the shared score is a term of all log-odds.
    """
    for row in range(0, row_count, LANE_COUNT):
        log_odds_delta = zeros(1, 1)
        shared_delta = zeros(1, 1)
        for k in range(head.output_count - 1, 0, -1):
            log_odds_delta += load(head.deltas, k, row)
            shared_delta += log_odds_delta
            store(head.deltas, k, row, log_odds_delta * head.ordinal_freedom)
        store(head.deltas, 0, row, shared_delta)
