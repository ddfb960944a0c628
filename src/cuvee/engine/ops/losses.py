"""The losses and their derivatives with respect to the score z. Every lane of a vector is one sample."""

from cuvee.engine.simd.elementary import exp, log, sigmoid_and_softplus
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.memory import load, store
from cuvee.engine.simd.tiles import Tile, broadcast, fma, maximum, minimum, where, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, build_record_dtype

LOSS_NAMES = (
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "tweedie",
    "gamma",
    "sigmoid",
    "softmax",
)
_SQUARED_ERROR = LOSS_NAMES.index("squared_error")
_ABSOLUTE_ERROR = LOSS_NAMES.index("absolute_error")
_HUBER = LOSS_NAMES.index("huber")
_QUANTILE = LOSS_NAMES.index("quantile")
_POISSON = LOSS_NAMES.index("poisson")
_TWEEDIE = LOSS_NAMES.index("tweedie")
_GAMMA = LOSS_NAMES.index("gamma")
_SOFTMAX = LOSS_NAMES.index("softmax")

_MIN_LOG_ARGUMENT = 1e-30  # keeps log(y) finite at y = 0

LOSS_RECORD = build_record_dtype(
    loss_index="i8",  # into LOSS_NAMES
    parameter="f4",  # the Huber threshold, the quantile, the Tweedie power or the label smoothing
    targets=FLOAT32_VIEW,  # (output_count, row_count), or (1, row_count) class indices for softmax
    weights=FLOAT32_VIEW,  # (row_count,), zero in the padding
)


@jit_internal
def compute_loss_and_deltas(loss: Record, head: Record, row_count: int) -> tuple[Tile, Tile, Tile]:
    """Compute the head's deltas. Return vectors that sum to the weighted loss, the weight and the correct weight.

    Reads:  head.scores (output_count, row_count), loss.targets, loss.weights (row_count,)
    Writes: head.deltas (output_count, row_count), multiplied by the row weights
    """
    loss_sums = zeros(1, 1)
    weight_sums = zeros(1, 1)
    correct_sums = zeros(1, 1)
    for row in range(0, row_count, LANE_COUNT):
        weight = load(loss.weights, 0, row)
        if loss.loss_index == _SOFTMAX:
            value, is_correct = _compute_softmax_loss(loss, head, row, weight)
        else:
            value, is_correct = _sum_output_losses(loss, head, row, weight)
        loss_sums = fma(value, weight, loss_sums)
        weight_sums = weight_sums + weight
        correct_sums = fma(is_correct, weight, correct_sums)
    return loss_sums, weight_sums, correct_sums


@jit_inline
def _compute_softmax_loss(loss: Record, head: Record, row: int, weight: Tile) -> tuple[Tile, Tile]:
    """Write the deltas of one vector of samples. Return their cross-entropy, and 1 where the argmax is the label.

    L = log(sum e^z) - sum t z, so dL/dz = p - t, where t is the smoothed one-hot target.
    """
    label = load(loss.targets, 0, row)
    max_score = load(head.scores, 0, row)
    predicted_label = zeros(1, 1)
    exponential_sum = zeros(1, 1)
    for output in range(1, head.output_count):
        z = load(head.scores, output, row)
        predicted_label = where(z > max_score, output, predicted_label)
        max_score = maximum(z, max_score)
    for output in range(head.output_count):
        exponential = exp(load(head.scores, output, row) - max_score)
        store(head.deltas, output, row, exponential)
        exponential_sum += exponential
    value = log(exponential_sum)
    normalizer = 1.0 / exponential_sum
    smoothing_per_class = loss.parameter / head.output_count
    for output in range(head.output_count):
        target = where(label == output, 1.0 - loss.parameter + smoothing_per_class, smoothing_per_class)
        value = fma(target, max_score - load(head.scores, output, row), value)
        probability = load(head.deltas, output, row) * normalizer
        store(head.deltas, output, row, (probability - target) * weight)
    return value, where(predicted_label == label, 1.0, 0.0)


@jit_inline
def _sum_output_losses(loss: Record, head: Record, row: int, weight: Tile) -> tuple[Tile, Tile]:
    """Write the deltas of one vector of samples, for a loss that is a sum over independent outputs.

    Return that sum, and 1 where the sign of every score matches its binary label.
    """
    total = zeros(1, 1)
    is_correct = broadcast(1.0)
    for output in range(head.output_count):
        z = load(head.scores, output, row)
        y = load(loss.targets, output, row)
        value, derivative = _compute_output_loss(loss.loss_index, z, y, loss.parameter)
        store(head.deltas, output, row, derivative * weight)
        total += value
        is_correct = where(where(z > 0.0, y, 1.0 - y) > 0.5, is_correct, 0.0)
    return total, is_correct


@jit_inline
def _compute_output_loss(loss_index: int, z: Tile, y: Tile, parameter: float) -> tuple[Tile, Tile]:
    """Return the loss of the score `z` for the target `y`, and dL/dz.

    The Poisson, Tweedie and Gamma losses are half the deviance, with e^z as the mean.
    """
    error = z - y
    if loss_index == _SQUARED_ERROR:
        return 0.5 * error * error, error
    if loss_index == _ABSOLUTE_ERROR:
        return abs(error), where(error > 0.0, 1.0, where(error < 0.0, -1.0, 0.0))
    if loss_index == _HUBER:
        derivative = minimum(maximum(error, -parameter), parameter)
        return derivative * (error - 0.5 * derivative), derivative
    if loss_index == _QUANTILE:
        derivative = where(error > 0.0, 1.0 - parameter, where(error < 0.0, -parameter, 0.0))
        return derivative * error, derivative
    if loss_index == _POISSON:
        mean = exp(z)
        return y * (log(maximum(y, _MIN_LOG_ARGUMENT)) - z) - y + mean, mean - y
    if loss_index == _TWEEDIE:
        a = 1.0 - parameter
        b = 2.0 - parameter
        cross_term = y * exp(z * a)
        mean_term = exp(z * b)
        target_term = y * exp(log(maximum(y, _MIN_LOG_ARGUMENT)) * a)
        return target_term / (a * b) - cross_term / a + mean_term / b, mean_term - cross_term
    if loss_index == _GAMMA:
        ratio = y * exp(-z)
        return z - log(maximum(y, _MIN_LOG_ARGUMENT)) + ratio - 1.0, 1.0 - ratio
    # The remaining loss is "sigmoid": binary cross-entropy.
    smoothed_target = fma(y, 1.0 - parameter, 0.5 * parameter)
    probability, softplus = sigmoid_and_softplus(z)
    return softplus - smoothed_target * z, probability - smoothed_target
