"""Moderators as the terms of a regression. One that differs between members enters as its mean and its difference."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.ratings import Couple, Ratings

MAX_CATEGORIES = 12


class Term(msgspec.Struct, frozen=True):
    """One column of the regression's design matrix. Model files store these fields."""

    name: str
    moderator: str
    kind: Literal["mean", "diff", "others"]  # diff is `member` minus the first; others is the others' mean minus own
    category: str | None = msgspec.field(default=None, name="level")  # if set, the term is its indicator
    member: int = 0
    centre: float = 0.0
    scale: float = msgspec.field(default=1.0, name="spread")
    parameters: tuple[str, ...] = ()  # names or labels of the parameters that it moderates; empty means all

    def compute_values(self, couples: Sequence[Couple]) -> Floats:
        """Return the term's unstandardized value for each member of `couples`, (couples, members)."""
        cells = [couple.moderators[self.moderator] for couple in couples]
        if self.category is None and any(isinstance(cell, str) for row in cells for cell in row):
            raise RigstateError(f"moderator {self.moderator} has text where the model expects numbers")
        values = np.array(cells if self.category is None else np.array(cells, dtype=str) == self.category, dtype=float)
        mean, member_count = values.mean(axis=1, keepdims=True), values.shape[1]
        if self.kind == "others":
            return (mean - values) * member_count / (member_count - 1)
        return np.broadcast_to(mean if self.kind == "mean" else values[:, [self.member]] - values[:, :1], values.shape)

    def matches(self, specification: str) -> bool:
        """Return whether `specification`, such as `love` or `love:diff`, includes this term."""
        name, kind = parse_moderator(specification)
        return name.casefold() == self.moderator.casefold() and kind in (None, self.kind.replace("others", "diff"))


def parse_moderator(specification: str) -> tuple[str, str | None]:
    """Split `specification`: `love:diff` gives ("love", "diff"), and `love` gives ("love", None)."""
    name, _, kind = specification.rpartition(":")
    return (name, kind.lower()) if name and kind.lower() in ("mean", "diff") else (specification, None)


def build_terms(ratings: Ratings, indistinguishable: bool, moderate: Sequence[str] = ()) -> tuple[Term, ...]:
    """Return the terms that vary between the couples of `ratings`, standardized on them.

    With `indistinguishable`, a difference is relative to each member. Each rule in `moderate` is `PARAMETER` or
    `MODERATOR=PARAMETER`. A term to which some rules apply moderates only their parameters.
    """
    rules = [rule.rpartition("=")[::2] for rule in moderate]
    terms = {}
    for specification in ratings.moderators:
        for term in _generate_terms(specification, ratings, indistinguishable):
            values = term.compute_values(ratings.couples)
            parameters = tuple(parameter for moderator, parameter in rules if not moderator or term.matches(moderator))
            if values.std() > 1e-9 * np.abs(values).max():
                terms[term.name] = msgspec.structs.replace(
                    term, centre=float(values.mean()), scale=float(values.std()), parameters=parameters
                )
    return tuple(terms.values())


def check_moderators(ratings: Ratings, indistinguishable: bool, moderate: Sequence[str] = ()) -> None:
    """Raise if a moderator of `ratings` or a rule of `moderate` has no term, given `indistinguishable`."""
    terms = build_terms(ratings, indistinguishable)
    for specification in ratings.moderators:
        if not any(term.matches(specification) for term in terms):
            raise RigstateError(f"moderator {specification} is the same for every couple; remove it")
    for rule in moderate:
        moderator = rule.rpartition("=")[0]
        if not any(not moderator or term.matches(moderator) for term in terms):
            raise RigstateError(f"--moderate {rule} applies to no moderator; add --moderator {moderator or 'COLUMN'}")


def _generate_terms(specification: str, ratings: Ratings, indistinguishable: bool) -> Iterator[Term]:
    name, kind = parse_moderator(specification)
    for category in _list_categories(name, ratings.couples):
        label = name if category is None else f"{name}={category}"
        if kind != "diff":
            yield Term(f"{label}:mean", name, "mean", category)
        if kind != "mean" and indistinguishable:
            yield Term(f"{label}:diff", name, "others", category)
        elif kind != "mean":
            for member, role in enumerate(ratings.members[1:], 1):
                yield Term(f"{label}:diff" + f" {role}" * (len(ratings.members) > 2), name, "diff", category, member)


def _list_categories(name: str, couples: Sequence[Couple]) -> Sequence[str | None]:
    """Return all categories but the first, which is the reference; or [None] for a numeric moderator."""
    if missing := [couple.name for couple in couples if name not in couple.moderators]:
        raise RigstateError(f"couple {missing[0]} has no moderator {name}")
    categories = sorted({value for couple in couples for value in couple.moderators[name] if isinstance(value, str)})
    if len(categories) > MAX_CATEGORIES:
        raise RigstateError(f"moderator {name} has {len(categories)} categories, and the limit is {MAX_CATEGORIES}")
    return categories[1:] if categories else [None]
