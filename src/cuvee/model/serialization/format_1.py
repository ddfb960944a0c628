"""The schema of format 1. It is released, so nothing here may change."""

from typing import Literal, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from cuvee.model.serialization.json_codec import Free, Real

F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]
I64: TypeAlias = NDArray[np.int64]
U32: TypeAlias = NDArray[np.uint32]


class Part(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Architecture(Part):
    hidden: tuple[int, ...]
    outputs: int
    dense: int
    sparse: int
    activation: str
    leak: float
    embedded: int
    bins: int
    embedding_width: int
    has_input_scale: bool
    ordinal_freedom: float


class Network(Part):
    architecture: Architecture
    parameters: dict[str, F32]


class Schema(Part):
    names: list[str]
    has_names: bool
    kinds: dict[str, Literal["number", "date", "category"]]


class Signal(Part):
    column: str
    part: str


class Vocabulary(Part):
    column: str
    levels: list[str]
    one_hot: int
    statistics: F64


class Encoder(Schema):
    signals: list[Signal]
    ranges: F64
    edges: F64
    bins: I64
    flagged: I64
    vocabularies: list[Vocabulary]


class Quantities(Part, tag_field="type", tag="Quantities"):
    names: list[str]
    link: str
    centre: F64
    scale: F64
    low: F64
    high: F64
    floor: F64


class Labels(Part):
    dtype: str
    values: list[bool | int | float | str]


class Classes(Part, tag_field="type", tag="Classes"):
    names: list[str]
    labels: Labels
    is_multilabel: bool
    order: list[int] | None
    link: str


class Trend(Part):
    signals: I64
    below: F64
    above: F64


class Spread(Part):
    network: Network
    unit: F64
    ratios: F64


class Blend(Part, tag_field="type", tag="Blend"):
    encoder: Encoder
    outcome: Quantities | Classes
    members: list[Network]
    shares: F64
    trend: Trend | None
    spread: Spread | None


class Single(Part, tag_field="type", tag="Single"):
    encoder: Schema
    outcome: Quantities | Classes
    weights: list[F32]
    biases: list[F32]
    activation: str
    leak: float


class History(Part):
    epochs: list[Real]
    loss: list[Real]
    accuracy: list[Real]
    validation_loss: list[Real]
    validation_accuracy: list[Real]
    chosen_epoch: Real


class Sketch(Part):
    places: list[int]
    hashes: U32
    share: float
    is_coarse: bool
    whole: int


class Baselines(Part):
    constant: F32
    weights: F32
    bias: F32


class Trial(Part):
    settings: dict[str, Free]
    state: str
    first_loss: Real | None
    loss: Real | None
    seconds: float
    share: float


class Record(Part):
    history: History
    sketch: Sketch | None
    baselines: Baselines | None
    trials: list[Trial]


class Spelling(Part):
    decimal: str | None
    date_order: str | None


class Usage(Part):
    spellings: dict[str, Spelling]
    missing: list[str]
    positive: int
    weight: str | None


class Model(Part):
    estimator: str
    parameters: dict[str, Free]
    attributes: dict[str, Free]
    model: Blend | Single
    record: Record
    usage: Usage
