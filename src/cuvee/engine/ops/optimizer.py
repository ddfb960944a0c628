"""The optimizer step, fused into one pass over the parameters.

It sums the threads' gradients, adds the L2 term, applies the solver and weight decay, clips, and updates the average.
"""

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.memory import load, load_scalar, store
from cuvee.engine.simd.tiles import Tile, fma, maximum, minimum, sqrt, where, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, INT64_VIEW, Record, build_record_dtype

SOLVER_NAMES = ("none", "sgd", "nesterov", "adam")
NO_SOLVER = SOLVER_NAMES.index("none")
_NESTEROV = SOLVER_NAMES.index("nesterov")
_ADAM = SOLVER_NAMES.index("adam")

# The columns of `group_settings`, which are the fields of `ParameterGroup`.
_LEARNING_RATE_FACTOR = 0
_WEIGHT_DECAY_FACTOR = 1
_L2 = 2

# The columns of `schedule`.
LEARNING_RATE = 0
WEIGHT_DECAY = 1
AVERAGING_RATE = 2
SCHEDULE_COLUMN_COUNT = 3

_MIN_MAGNITUDE = 1e-30  # well above the denormal range, which starts near 1e-38

OPTIMIZER_RECORD = build_record_dtype(
    solver_index="i8",  # into SOLVER_NAMES
    thread_count="i8",
    group_count="i8",  # one group per slot of the architecture
    has_bounds="i8",
    beta_1="f4",  # also SGD's momentum
    beta_2="f4",
    epsilon="f4",
    parameters=FLOAT32_VIEW,  # (buffer_size,)
    gradients=FLOAT32_VIEW,  # (thread_count, buffer_size)
    first_moment=FLOAT32_VIEW,  # (buffer_size,); also SGD's velocity
    second_moment=FLOAT32_VIEW,  # (buffer_size,)
    average=FLOAT32_VIEW,  # (buffer_size,): the exponential moving average of the parameters
    bounds=FLOAT32_VIEW,  # (2, buffer_size): the lower and upper bounds of the parameters
    group_ranges=INT64_VIEW,  # (group_count, 2): the start and stop of the parameters that this thread updates
    group_settings=FLOAT32_VIEW,  # (group_count, 3)
    schedule=FLOAT32_VIEW,  # (step_count, SCHEDULE_COLUMN_COUNT)
)


@jit_inline
def flush_to_zero(x: Tile) -> Tile:
    """Replace tiny values by 0. A dead unit's values decay into denormals, which can be 100 times slower."""
    return where(abs(x) < _MIN_MAGNITUDE, 0.0, x)


@jit_inline
def get_group_coefficients(optimizer: Record, step: int, group: int) -> tuple[float, float, float]:
    """Return the learning rate, the decoupled weight decay and the L2 coefficient of `group` at `step`."""
    schedule = optimizer.schedule
    settings = optimizer.group_settings
    learning_rate = load_scalar(schedule, step, LEARNING_RATE) * load_scalar(settings, group, _LEARNING_RATE_FACTOR)
    weight_decay = load_scalar(schedule, step, WEIGHT_DECAY) * load_scalar(settings, group, _WEIGHT_DECAY_FACTOR)
    return learning_rate, weight_decay, load_scalar(settings, group, _L2)


@jit_internal
def apply_optimizer_step(optimizer: Record, step: int, batch_weight: float) -> Tile:
    """Update this thread's parameters. Return a vector that sums to twice their L2 penalty before the update.

    Reads:   gradients (thread_count, buffer_size), of the summed loss; row 0 is overwritten by their sum
    Updates: parameters, first_moment, second_moment and average (buffer_size,)
    """
    solver_index = optimizer.solver_index
    thread_count = optimizer.thread_count
    averaging_rate = load_scalar(optimizer.schedule, step, AVERAGING_RATE)
    beta_1 = optimizer.beta_1
    beta_2 = optimizer.beta_2
    epsilon = optimizer.epsilon
    gradient_scale = 1.0 / batch_weight
    penalty = zeros(1, 1)
    for group in range(optimizer.group_count):
        if load_scalar(optimizer.group_settings, group, _LEARNING_RATE_FACTOR) == 0:
            continue
        learning_rate, weight_decay, l2 = get_group_coefficients(optimizer, step, group)
        start = load_scalar(optimizer.group_ranges, group, 0)
        stop = load_scalar(optimizer.group_ranges, group, 1)
        for thread_index in range(1, thread_count):
            for index in range(start, stop, LANE_COUNT):
                gradient_sum = load(optimizer.gradients, 0, index) + load(optimizer.gradients, thread_index, index)
                store(optimizer.gradients, 0, index, gradient_sum)
        for index in range(start, stop, LANE_COUNT):
            value = load(optimizer.parameters, 0, index)
            l2_gradient = value * l2
            gradient = (load(optimizer.gradients, 0, index) + l2_gradient) * gradient_scale
            penalty = fma(l2_gradient, value, penalty)
            if solver_index == _ADAM:  # the scheduled learning rate includes the bias correction
                square = fma(gradient, gradient, _MIN_MAGNITUDE)
                m = flush_to_zero(fma(load(optimizer.first_moment, 0, index) - gradient, beta_1, gradient))
                v = fma(load(optimizer.second_moment, 0, index) - square, beta_2, square)
                store(optimizer.first_moment, 0, index, m)
                store(optimizer.second_moment, 0, index, v)
                update = m * -learning_rate / (sqrt(v) + epsilon)
            else:
                gradient_step = gradient * -learning_rate
                velocity = flush_to_zero(fma(load(optimizer.first_moment, 0, index), beta_1, gradient_step))
                store(optimizer.first_moment, 0, index, velocity)
                update = fma(velocity, beta_1, gradient_step) if solver_index == _NESTEROV else velocity
            value = flush_to_zero(fma(value, -weight_decay, value + update))
            if optimizer.has_bounds:
                value = minimum(maximum(value, load(optimizer.bounds, 0, index)), load(optimizer.bounds, 1, index))
            store(optimizer.parameters, 0, index, value)
            if averaging_rate > 0:
                average = load(optimizer.average, 0, index)
                store(optimizer.average, 0, index, fma(flush_to_zero(value - average), averaging_rate, average))
    return penalty
