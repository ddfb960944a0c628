"""Converting a `SavedModel` to the structs of the current file format, and back."""

from typing import Any

import msgspec
import numpy as np

from cuvee.data.schema.base import IgnoredColumn
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.date.date_type import DateType
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Schema
from cuvee.data.schema.sparse import SparseType
from cuvee.data.schema.text.text_type import TextType
from cuvee.engine.network import Architecture
from cuvee.errors import CuveeError
from cuvee.features.fingerprints import RowFingerprints
from cuvee.model.base import Model
from cuvee.model.baselines import Baselines, TunedRidge
from cuvee.model.combiner import Combiner
from cuvee.model.ensemble import Ensemble
from cuvee.model.extrapolation import TrendExtrapolator
from cuvee.model.intervals import IntervalModel, LocalCalibration, MissingValueErrors
from cuvee.model.members.base import Member
from cuvee.model.members.gbdt import GBDTMember
from cuvee.model.members.mlp import MLPMember
from cuvee.model.members.ridge import RidgeMember
from cuvee.model.metadata import TrainingHistory, TrainingMetadata, Trial
from cuvee.model.mlp import MLPModel
from cuvee.model.saved_model import PredictionConfig, SavedModel
from cuvee.model.serialization import format_1, format_2, format_3
from cuvee.model.serialization.encoder_conversion import from_stored_encoder, to_stored_encoder
from cuvee.model.serialization.json_codec import Free, Real
from cuvee.model.serialization.structs import from_optional_struct, from_struct, to_optional_struct, to_struct
from cuvee.model.targets import ClassificationTarget, LabelArray, RegressionTarget, TargetSpec
from cuvee.utils.invariants import check_invariant
from cuvee.utils.limits import check_model_size

_COLUMN_STRUCTS: dict[type, type] = {
    NumberType: format_3.Number,
    DateType: format_3.Date,
    CategoryType: format_2.Category,
    TextType: format_3.Text,
    SparseType: format_2.Sparse,
    IgnoredColumn: format_2.Ignored,
}
_COLUMN_TYPES = {struct_type: column_type for column_type, struct_type in _COLUMN_STRUCTS.items()}
_LABEL_TYPES_BY_DTYPE_KIND = {"b": bool, "i": int, "u": int, "f": float, "U": str, "O": str, "M": str}
_BYTES_PER_CHARACTER = 4  # in a NumPy string array


def to_stored_model(saved_model: SavedModel) -> format_3.Model:
    """Convert `saved_model`, or raise CuveeError if it has a part that the format cannot hold."""
    model = saved_model.model
    config = saved_model.prediction_config
    number_formats = [
        to_struct(format_3.Number, number_type, name=name) for name, number_type in config.number_formats.items()
    ]
    return format_3.Model(
        estimator=saved_model.estimator_name,
        parameters=_wrap_values(saved_model.parameters),
        attributes=_wrap_values(saved_model.attributes),
        schema=_to_stored_schema(model.schema),
        outcome=_to_stored_target(model.target_spec),
        model=_to_stored_ensemble(model) if isinstance(model, Ensemble) else to_struct(format_2.Plain, model),
        record=_to_stored_metadata(saved_model.training_metadata),
        usage=to_struct(format_3.Usage, config, numbers=number_formats),
    )


def from_stored_model(stored: format_3.Model) -> SavedModel:
    """Convert `stored`. The result must be validated before it predicts."""
    schema = _from_stored_schema(stored.schema)
    target_spec = _from_stored_target(stored.outcome)
    model: Model
    if isinstance(stored.model, format_2.Blend):
        model = _from_stored_ensemble(stored.model, schema, target_spec)
    else:
        mlp = stored.model
        model = MLPModel(mlp.weights, mlp.biases, mlp.activation, mlp.leak, target_spec, schema)
    number_formats = {number.name: from_struct(NumberType, number) for number in stored.usage.numbers}
    return SavedModel(
        estimator_name=stored.estimator,
        parameters=_unwrap_values(stored.parameters),
        attributes=_unwrap_values(stored.attributes),
        model=model,
        training_metadata=_from_stored_metadata(stored.record),
        prediction_config=from_struct(PredictionConfig, stored.usage, number_formats=number_formats),
    )


def _to_stored_schema(schema: Schema) -> format_3.Schema:
    columns: list[Any] = [
        to_struct(_COLUMN_STRUCTS[type(column_type)], column_type, name=name)
        for name, column_type in schema.columns.items()
    ]
    return to_struct(format_3.Schema, schema, columns=columns)


def _from_stored_schema(stored: format_3.Schema) -> Schema:
    columns: dict[str, Any] = {
        column.name: from_struct(_COLUMN_TYPES[type(column)], column) for column in stored.columns
    }
    check_invariant(len(columns) == len(stored.columns), "two columns have the same name; expected distinct names")
    return from_struct(Schema, stored, columns=columns)


def _to_stored_target(target_spec: TargetSpec) -> format_2.Quantities | format_1.Classes:
    if isinstance(target_spec, RegressionTarget):
        return to_struct(format_2.Quantities, target_spec)
    return to_struct(format_1.Classes, target_spec, labels=_to_stored_labels(target_spec.labels))


def _from_stored_target(stored: format_2.Quantities | format_1.Classes) -> TargetSpec:
    if isinstance(stored, format_2.Quantities):
        return from_struct(RegressionTarget, stored)
    return from_struct(ClassificationTarget, stored, labels=_from_stored_labels(stored.labels))


def _to_stored_labels(labels: LabelArray) -> format_1.Labels:
    """Convert class labels. Dates and objects, such as pandas intervals, are stored as strings."""
    dtype_kind = labels.dtype.kind
    if dtype_kind not in _LABEL_TYPES_BY_DTYPE_KIND:
        raise CuveeError(
            f"A model file cannot hold classes of the type {labels.dtype}. Convert them to text or numbers."
        )
    values = labels.astype(str) if dtype_kind in "MO" else labels
    return format_1.Labels(dtype_kind if dtype_kind in "UO" else labels.dtype.str, values.tolist())


def _from_stored_labels(stored: format_1.Labels) -> LabelArray:
    dtype = np.dtype(stored.dtype)
    check_invariant(
        dtype.itemsize <= 8 and all(type(label) is _LABEL_TYPES_BY_DTYPE_KIND[dtype.kind] for label in stored.values),
        f"the class labels do not have their declared dtype, {stored.dtype!a}",
    )
    if dtype.kind == "U":  # every label takes as much memory as the longest
        max_length = max((len(str(label)) for label in stored.values), default=0)
        check_model_size(_BYTES_PER_CHARACTER * len(stored.values) * max_length)
    return np.array(stored.values, dtype)


def _to_stored_ensemble(ensemble: Ensemble) -> format_2.Blend:
    return to_struct(
        format_2.Blend,
        ensemble,
        encoder=to_stored_encoder(ensemble.encoder),
        members=[to_stored_member(member) for member in ensemble.members],
        weights=ensemble.combiner.weights,
        inverse_temperatures=ensemble.combiner.inverse_temperatures,
        trend=to_optional_struct(format_2.Trend, ensemble.trend),
        intervals=_to_stored_interval_model(ensemble.interval_model),
        baselines=_to_stored_baselines(ensemble.baselines),
    )


def _from_stored_ensemble(stored: format_2.Blend, schema: Schema, target_spec: TargetSpec) -> Ensemble:
    return Ensemble(
        encoder=from_stored_encoder(stored.encoder, schema),
        members=[from_stored_member(member) for member in stored.members],
        combiner=Combiner(target_spec, stored.weights, stored.inverse_temperatures),
        trend=from_optional_struct(TrendExtrapolator, stored.trend),
        interval_model=_from_stored_interval_model(stored.intervals),
        baselines=_from_stored_baselines(stored.baselines),
        reference_predictions=stored.usual_predictions,
    )


def _to_stored_interval_model(interval_model: IntervalModel | None) -> format_2.IntervalModel | None:
    if interval_model is None:
        return None
    return to_struct(
        format_2.IntervalModel,
        interval_model,
        member=to_stored_member(interval_model.error_member),
        by_prediction=to_optional_struct(format_2.ByPrediction, interval_model.local_calibration),
        blanks=to_optional_struct(format_2.BlankErrors, interval_model.missing_value_errors),
    )


def _from_stored_interval_model(stored: format_2.IntervalModel | None) -> IntervalModel | None:
    if stored is None:
        return None
    return from_struct(
        IntervalModel,
        stored,
        error_member=from_stored_member(stored.member),
        local_calibration=from_optional_struct(LocalCalibration, stored.by_prediction),
        missing_value_errors=from_optional_struct(MissingValueErrors, stored.blanks),
    )


def _to_stored_baselines(baselines: Baselines | None) -> format_2.Baselines | None:
    if baselines is None:
        return None
    ridges = [to_struct(format_2.TunedRidge, ridge) for ridge in baselines.tuned_ridges]
    return to_struct(format_2.Baselines, baselines, ridges=ridges)


def _from_stored_baselines(stored: format_2.Baselines | None) -> Baselines | None:
    if stored is None:
        return None
    return from_struct(Baselines, stored, tuned_ridges=[from_struct(TunedRidge, ridge) for ridge in stored.ridges])


def to_stored_member(member: Member) -> format_2.Member:
    if isinstance(member, GBDTMember):
        return to_struct(format_2.Trees, member)
    if not isinstance(member, MLPMember):
        raise CuveeError(f"A model file cannot hold a {type(member).__name__}.")
    struct_type = format_2.Ridge if isinstance(member, RidgeMember) else format_2.Network
    return struct_type(to_struct(format_1.Architecture, member.network.architecture), member.network.to_dict())


def from_stored_member(stored: format_2.Member) -> Member:
    if isinstance(stored, format_2.Trees):
        return from_struct(GBDTMember, stored)
    member_type = RidgeMember if isinstance(stored, format_2.Ridge) else MLPMember
    return member_type.from_parameters(from_struct(Architecture, stored.architecture), stored.parameters)


def _to_stored_metadata(metadata: TrainingMetadata) -> format_2.Record:
    return format_2.Record(
        history=to_stored_history(metadata.history),
        fingerprints=to_optional_struct(format_1.Sketch, metadata.fingerprints),
        trials=[to_stored_trial(trial) for trial in metadata.trials],
        repeated_identifier=metadata.repeated_identifier_column,
    )


def _from_stored_metadata(stored: format_2.Record) -> TrainingMetadata:
    return TrainingMetadata(
        history=from_stored_history(stored.history),
        fingerprints=from_optional_struct(RowFingerprints, stored.fingerprints),
        trials=[from_stored_trial(trial) for trial in stored.trials],
        repeated_identifier_column=stored.repeated_identifier,
    )


def to_stored_history(history: TrainingHistory) -> format_1.History:
    curves = {name: list(map(Real, curve)) for name, curve in vars(history).items() if isinstance(curve, list)}
    return format_1.History(**curves, chosen_epoch=Real(history.chosen_epoch))


def from_stored_history(stored: format_1.History) -> TrainingHistory:
    fields = msgspec.structs.asdict(stored)
    return TrainingHistory(**{name: np.array(value).tolist() for name, value in fields.items()})  # Real to float


def to_stored_trial(trial: Trial) -> format_1.Trial:
    return to_struct(
        format_1.Trial,
        trial,
        settings=_wrap_values(trial.settings),
        first_loss=None if trial.first_loss is None else Real(trial.first_loss),
        loss=None if trial.loss is None else Real(trial.loss),
    )


def from_stored_trial(stored: format_1.Trial) -> Trial:
    return from_struct(
        Trial,
        stored,
        settings=_unwrap_values(stored.settings),
        first_loss=None if stored.first_loss is None else float(stored.first_loss),
        loss=None if stored.loss is None else float(stored.loss),
    )


def _wrap_values(values: dict[str, Any]) -> dict[str, Free]:
    return {name: Free(value) for name, value in values.items()}


def _unwrap_values(values: dict[str, Free]) -> dict[str, Any]:
    return {name: wrapper.value for name, wrapper in values.items()}
