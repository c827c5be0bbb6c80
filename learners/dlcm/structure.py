"""Which parts of the dLCM are enabled, and their sizes."""

from dataclasses import dataclass

import numpy as np

from rigstate.core.arrays import Booleans
from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.parameters import Parameters

MAX_LATENT_COUNT, MAX_REGIME_COUNT = 64, 256


@dataclass(frozen=True)
class Structure:
    """The form of a dLCM, apart from its numbers of classes and channels."""

    latents: int
    components: int
    owned: bool = False  # each class has `components` of its own, where otherwise all classes share them
    markov: bool = True  # the class depends on the class before
    dynamics: bool = True  # the latents depend on the latents before
    latent_offsets: bool = False  # the latents have a mean for each class

    def check(self, classes: int) -> None:
        """Reject sizes that are out of range for `classes` classes."""
        if not 0 <= self.latents <= MAX_LATENT_COUNT:
            raise RigstateError(f"a model has 0 to {MAX_LATENT_COUNT} latents, got {self.latents}")
        if not 1 <= classes * self.components <= MAX_REGIME_COUNT:
            raise RigstateError(
                f"classes x components must lie between 1 and {MAX_REGIME_COUNT}, and is {classes} x {self.components}"
            )

    def get_component_mask(self, classes: int) -> Booleans:
        """Return which components each of `classes` classes can use, as (classes, all components)."""
        owners = np.eye(classes, dtype=bool) if self.owned else np.ones((classes, 1), bool)
        return owners.repeat(self.components, axis=1)


def get_structure(parameters: Parameters) -> Structure:
    """Return the structure under which EM preserves the form of `parameters`."""
    used = parameters.mixing > 0
    return Structure(
        parameters.latents,
        int(used.sum(axis=1).max()),
        owned=bool((used.sum(axis=0) == 1).all()),
        markov=bool((parameters.transition != parameters.transition[0]).any()),
        dynamics=bool(parameters.dynamics.any()),
        latent_offsets=bool(parameters.latent_offset.any()),
    )


def build_model_ladder(latents: int, components: int) -> dict[str, Structure]:
    """Return the paper's five models with `latents` and `components`. Each extends the previous one."""
    return {
        "naive Bayes": Structure(0, 1, owned=True, markov=False),
        "hidden Markov model": Structure(0, 1, owned=True),
        "+ factor analysis": Structure(latents, 1, dynamics=False, latent_offsets=True),
        "+ latent dynamics": Structure(latents, 1),
        "+ mixtures": Structure(latents, components),
    }
