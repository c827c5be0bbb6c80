"""Writes posterior draws as NetCDF, in the layout that `arviz.from_netcdf` reads."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.atomic_files import write_atomically
from rigstate.core.errors import RigstateError


def check_netcdf_packages() -> None:
    """Raise unless every package that `write_posterior` needs can be imported."""
    for name in ("h5py", "h5netcdf", "xarray"):
        try:
            import_module(name)
        except ImportError as error:
            raise RigstateError(
                f"--posterior needs the package {name} ({error}); install rigstate with its `arviz` extra"
            ) from None


def write_posterior(path: Path, draws: Mapping[tuple[str, str], Floats]) -> None:
    """Write `draws`, which are (chains, draws) by parameter and term, to `path`."""
    check_netcdf_packages()
    import xarray

    variables = {" ".join(name).replace("/", "|"): (("chain", "draw"), values) for name, values in draws.items()}
    chain_count, draw_count = next(iter(draws.values())).shape
    posterior = xarray.Dataset(variables, {"chain": np.arange(chain_count), "draw": np.arange(draw_count)})
    with write_atomically(path) as temporary_path:
        posterior.to_netcdf(temporary_path, group="posterior", engine="h5netcdf")
