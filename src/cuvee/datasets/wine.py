"""The UCI Wine Quality data."""

from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal, overload

import numpy as np

from cuvee.errors import CuveeError
from cuvee.utils.forking import check_polars_usable

CITATION = (
    "Wine Quality data by P. Cortez, A. Cerdeira, F. Almeida, T. Matos and J. Reis (2009), "
    "UCI Machine Learning Repository, doi:10.24432/C56S3T, licensed under CC BY 4.0."
)


@dataclass(frozen=True)
class Dataset:
    """Features and a target, with the attribute names of scikit-learn's datasets."""

    data: Any
    target: Any
    feature_names: list[str]
    target_name: str
    DESCR: str


@overload
def load_wine_quality(color: str = ..., *, return_X_y: Literal[False] = ..., as_frame: bool = ...) -> Dataset: ...
@overload
def load_wine_quality(color: str = ..., *, return_X_y: Literal[True], as_frame: bool = ...) -> tuple[Any, Any]: ...
def load_wine_quality(
    color: str = "white", *, return_X_y: bool = False, as_frame: bool = False
) -> Dataset | tuple[Any, Any]:
    """Load eleven measurements of Portuguese vinho verde, and the grade from 0 to 10 that tasters gave it.

    By Cortez et al. (2009), doi:10.24432/C56S3T, under CC BY 4.0.

    Parameters
    ----------
    color : {"white", "red"}
        4,898 white wines or 1,599 red ones.
    return_X_y : bool
        Return the measurements and the grades, rather than a `Dataset`.
    as_frame : bool
        Give them as a polars DataFrame and Series, rather than as NumPy arrays.
    """
    if color not in ("white", "red"):
        raise CuveeError(f'color must be "white" or "red", not {color!r}.')
    header, *lines = (resources.files(__package__) / f"winequality-{color}.csv").read_text("ascii").splitlines()
    *names, target_name = header.replace('"', "").split(";")
    values = np.loadtxt(lines, delimiter=";")
    X: Any = values[:, :-1].copy()
    y: Any = values[:, -1].astype(np.int64)
    if as_frame:
        import polars as pl

        check_polars_usable()
        X = pl.DataFrame(X, schema=names, orient="row")
        y = pl.Series(target_name, y)
    return (X, y) if return_X_y else Dataset(X, y, names, target_name, CITATION)
