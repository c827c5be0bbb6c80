"""Formats what `rigstate learn` prints about the model that it made."""

from collections.abc import Iterator

from rigstate.core.formatting import align_columns
from rigstate.learners.corrections import MIN_EPISODES_OF_ACTIVITY, MIN_EPISODES_OF_OTHER
from rigstate.learners.dlcm.structure import get_structure
from rigstate.learners.generic import FitResult
from rigstate.learners.teaching import Comparison, TeachingCheck, TeachingResult


def format_generic_result(result: FitResult) -> Iterator[str]:
    """Yield the lines that describe the generic model in `result`, and its validation scores."""
    model, structure = result.model, get_structure(result.model.live)
    sharing = "for each class" if structure.owned else "shared by the classes"
    yield f"Classes     {', '.join(model.classes)}"
    yield f"Columns     {', '.join(model.columns)}"
    yield f"Sizes       {structure.latents} latent(s), {structure.components} component(s) {sharing}"
    if model.calibration:
        yield "Weights     dLCM {:.2f}, logistic regression {:.2f}, trees {:.2f}".format(
            *model.calibration.hindsight_weights
        )
    if result.validation:
        yield f"Validation  {result.validation}"


def format_teaching_result(result: TeachingResult) -> Iterator[str]:
    """Yield the lines that give the scores in `result`, before and after, and what was learned in each mode."""
    if not result.overruled_count:
        yield "The labels agree with every prediction of the model, so it is saved unchanged."
        return
    classes = result.model.classes
    rows = [["Before -> after", "accuracy", *(f"{name} F1" for name in classes)]]
    for check in result.checks:
        rows.append([f"{_get_mode_name(check)}, held out", *_format_comparison(check.held_out)])
        if check.reference:
            rows.append([f"{_get_mode_name(check)}, simulated wells", *_format_comparison(check.reference)])
    yield from ["", *align_columns(list(map(list, zip(*rows, strict=True)))), ""]
    for check in result.checks:
        changes = ", ".join(f"{classes[change.source]} -> {classes[change.target]}" for change in check.corrections)
        if check.is_accepted:
            outcome = f"learned {changes}, for similar situations on this rig"
        elif check.corrections:
            *_, fixed_count, broken_count = check.held_out
            outcome = f"unchanged, because {changes} fixed {fixed_count:,} held-out frames and broke {broken_count:,}"
        else:
            outcome = (
                f"unchanged, because no correction recurs consistently ({MIN_EPISODES_OF_OTHER} times to overrule "
                f"`other`, {MIN_EPISODES_OF_ACTIVITY} for an activity)"
            )
        yield f"{_get_mode_name(check)}: {outcome}."


def _get_mode_name(check: TeachingCheck) -> str:
    return "Live" if check.live else "Hindsight"


def _format_comparison(comparison: Comparison) -> Iterator[str]:
    before, after = comparison.before, comparison.after
    yield f"{before.accuracy:.1%} -> {after.accuracy:.1%}"
    for name in before.classes:
        yield f"{before.f1[name]:.3f} -> {after.f1[name]:.3f}" if name in before.f1 else "-"
