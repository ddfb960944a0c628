"""The schema of format 2. It is released, so nothing here may change.

It shares the parts of format 1 that have not changed. A field with a default may be absent.
"""

from cuvee.model.serialization import format_1
from cuvee.model.serialization.format_1 import F32, F64, I64, Architecture, Classes, History, Part, Trial
from cuvee.model.serialization.format_1 import Sketch as Fingerprints
from cuvee.model.serialization.json_codec import Free


class Column(Part, tag_field="kind", omit_defaults=True):
    name: str


class Number(Column, tag="number"):
    unit: str | None = ""
    decimal: str | None = None
    stray_units: tuple[str, ...] = ()
    blanks: tuple[str, ...] = ()
    size: float = 0.0


class Date(Column, tag="date"):
    order: str | None = None
    zone: str | None = None
    digits: int = 0
    blanks: tuple[str, ...] = ()
    last_year: int = 2068


class Category(Column, tag="category"):
    levels: list[str]
    spellings: list[str] = []  # noqa: RUF012


class Text(Column, tag="text"):
    levels: list[str]
    terms: list[str]
    scales: F32


class Sparse(Column, tag="sparse"):
    places: I64
    scales: F64


class Ignored(Column, tag="ignored"):
    reason: str


class Schema(Part):
    columns: list[Number | Date | Category | Text | Sparse | Ignored]
    has_names: bool
    missing: tuple[str, ...] = ()
    sparse_width: int = 0


class Quantities(format_1.Quantities, tag="Quantities"):
    is_logged: bool = False


class Feature(Part):
    column: str
    part: str


class Vocabulary(Part):
    column: str
    one_hot: int
    statistics: F64
    rare_share: float = 0.0
    levels: list[str] | None = None
    """Only for a column of numbers. A category's are in the schema."""


class Arithmetic(Part, tag_field="type", tag="arithmetic"):
    first: str
    operation: str
    second: str


class LevelPair(Part, tag_field="type", tag="pair"):
    first: str
    second: str
    keys: I64
    statistics: F64


class Components(Part, tag_field="type", tag="components"):
    columns: list[str]
    limits: F64
    weights: F64


class Projection(Part):
    column: str
    weights: F32
    outputs: list[int]
    components: int


class Profile(Part):
    rows: int
    quantiles: F64
    shares: F64
    missing: F64
    levels: list[F64]


class Encoder(Part):
    features: list[Feature]
    ranges: F64
    edges: F64
    bins: I64
    flagged: I64
    vocabularies: list[Vocabulary]
    derived: list[Arithmetic | LevelPair | Components] = []  # noqa: RUF012
    projections: list[Projection] = []  # noqa: RUF012
    profile: Profile | None = None


class Network(Part, tag_field="type", tag="network"):
    architecture: Architecture
    parameters: dict[str, F32]


class Ridge(Network, tag="ridge"):
    pass


class Trees(Part, tag_field="type", tag="trees"):
    level_values: F32
    features: I64
    thresholds: F32
    leaves: F32


Member = Network | Ridge | Trees


class Trend(Part):
    features: I64
    below: F64
    above: F64
    lasting: I64 | None = None


class ByPrediction(Part):
    knots: F64
    centres: F64
    widths: F64


class BlankErrors(Part):
    columns: list[str]
    sizes: F64
    most: F64


class IntervalModel(Part):
    member: Member
    unit: F64
    ratios: F64
    by_prediction: ByPrediction | None = None
    blanks: BlankErrors | None = None


class TunedRidge(Part):
    weights: F32
    bias: F32
    residuals: F64
    offset: F64 | None = None


class Baselines(Part):
    constant: F32
    weights: F32
    bias: F32
    ridges: list[TunedRidge] = []  # noqa: RUF012
    targets: F64 | None = None


class Blend(Part, tag_field="type", tag="blend"):
    encoder: Encoder
    members: list[Member]
    weights: F64
    inverse_temperatures: F64
    trend: Trend | None = None
    intervals: IntervalModel | None = None
    baselines: Baselines | None = None
    usual_predictions: F64 | None = None


class Plain(Part, tag_field="type", tag="plain"):
    weights: list[F32]
    biases: list[F32]
    activation: str
    leak: float


class Record(Part):
    history: History
    fingerprints: Fingerprints | None = None
    trials: list[Trial] = []  # noqa: RUF012
    repeated_identifier: str | None = None


class Usage(Part):
    numbers: list[Number] = []  # noqa: RUF012
    positive: int | None = 1
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    metric: str | None = None
    threshold: float | None = None
    costs: tuple[float, float] | None = None
    odds_factor: float = 1.0


class Model(Part):
    estimator: str
    parameters: dict[str, Free]
    attributes: dict[str, Free]
    schema: Schema
    outcome: Quantities | Classes
    model: Blend | Plain
    record: Record
    usage: Usage
