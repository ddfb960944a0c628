"""The report's sections on training and on hyperparameter tuning."""

from collections import Counter
from functools import partial

from cuvee.evaluation.formatting import format_value
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Section
from cuvee.model.metadata import TrainingHistory, Trial

_LEARNER_TITLES = {"network": "neural networks", "trees": "boosted trees", "ridge": "ridge regression"}
_MAX_TRIAL_COUNT = 100


def build_training_section(
    history: TrainingHistory, learner_weights: dict[str, float], is_classification: bool
) -> Section:
    """Return a section with the learning curves. `learner_weights` is an ensemble's, and empty for an MLP."""
    section = Section("Training")
    loss_caption = "A widening gap is overfitting."
    if learner_weights:
        parts = [f"{weight:.0%} {_LEARNER_TITLES.get(name, name)}" for name, weight in learner_weights.items()]
        section.paragraphs.append(f"By weight, the blend is {', '.join(parts)}.")
        if not history.loss:
            return section
        section.paragraphs.append(
            f"The networks' loss on held-out training rows was lowest at epoch {history.chosen_epoch:.3g}."
        )
        if not is_classification:
            loss_caption += " The target is standardised."
    else:
        section.paragraphs.append(f"The model is from epoch {history.chosen_epoch:.3g}.")
    _add_learning_curves(section, history, "loss", loss_caption)
    _add_learning_curves(section, history, "accuracy", "Training's is measured while the weights move.")
    return section


def _add_learning_curves(section: Section, history: TrainingHistory, quantity: str, caption: str) -> None:
    """Plot the training and validation curves of `quantity`, "loss" or "accuracy", that cover every epoch."""
    curves = {"Training": getattr(history, quantity), "Validation": getattr(history, f"validation_{quantity}")}
    series = {name: curve for name, curve in curves.items() if curve and len(curve) == len(history.epochs)}
    if not series:
        return
    title = quantity.title()
    draw = partial(
        plots.plot_lines,
        history.epochs,
        series,
        x_label="Epoch",
        y_label=title,
        selected_epoch=history.chosen_epoch,
        percent_axes="y" if quantity == "accuracy" else "",
    )
    section.add_plot(f"{quantity}_curves", title, caption, draw)


def build_tuning_section(trials: list[Trial]) -> Section:
    """Return a section with a table of the best `trials` for each learner."""
    state_counts = Counter(trial.state for trial in trials)
    selected_count = sum(trial.share > 0 for trial in trials)
    introduction = (
        f"Of {len(trials)} trials, {state_counts['complete']} ran in full, {state_counts['dropped']} were dropped early"
        f" and {state_counts['diverged']} diverged. The model is made from {selected_count}."
        " The first are the untuned model's."
        " The losses are on held-out training rows: the test rows had no part in the search."
    )
    section = Section("Tuning", [introduction])
    ranked_indices = sorted(range(len(trials)), key=lambda index: _get_trial_sort_key(trials[index]))
    trials_by_learner: dict[object, dict[int, Trial]] = {}
    for index in ranked_indices[:_MAX_TRIAL_COUNT]:
        trial = trials[index]
        trials_by_learner.setdefault(trial.settings.get("learner"), {})[index + 1] = trial
    for trials_by_number in trials_by_learner.values():
        _add_trial_table(section, trials_by_number)
    if len(trials) > _MAX_TRIAL_COUNT:
        section.paragraphs.append(f"Only the best {_MAX_TRIAL_COUNT} are shown. metrics.json has them all.")
    return section


def _get_trial_sort_key(trial: Trial) -> tuple[float, bool, float]:
    """Order trials by decreasing ensemble weight, then by loss, with those that have no loss last."""
    return -trial.share, trial.loss is None, trial.loss or 0


def _add_trial_table(section: Section, trials_by_number: dict[int, Trial]) -> None:
    setting_names = list(dict.fromkeys(name for trial in trials_by_number.values() for name in trial.settings))
    header = ["Trial", "Share", "Loss", *(name.replace("_", " ").capitalize() for name in setting_names)]
    table_rows = [
        [
            str(number),
            format_value(trial.share, is_fraction=True) if trial.share else "",
            trial.state if trial.loss is None else format_value(trial.loss),
            *(format_value(trial.settings.get(name)) for name in setting_names),
        ]
        for number, trial in trials_by_number.items()
    ]
    section.add_table(header, table_rows)
