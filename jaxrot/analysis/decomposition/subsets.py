"""Which components are rotated together."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxrot.names import look_up
from jaxrot.rotation.arguments import whole_number

Groups = tuple[tuple[int, ...], ...]


def ties(eigenvalues: np.ndarray, n_obs: Any) -> np.ndarray:
    """The log of a ratio of sample eigenvalues has standard error 2 / sqrt(n) (Anderson 1963)."""
    if eigenvalues.ndim > 1:
        raise ValueError(
            "subset='auto' could group each table differently; name the groups for a batch"
        )
    if n_obs is None:
        raise ValueError("subset='auto' needs n_obs")
    return -np.diff(np.log(np.maximum(eigenvalues, 1e-300))) <= 1.96 * 2 / np.sqrt(n_obs)


def groups_of(subset: Any, eigenvalues: np.ndarray, n_obs: Any) -> Groups:
    count = eigenvalues.shape[-1]
    if subset is None:
        return (tuple(range(count)),)
    if isinstance(subset, str):
        look_up("subset", subset, {"auto": None})
        runs = np.split(np.arange(count), np.flatnonzero(~ties(eigenvalues, n_obs)) + 1)
        return tuple(tuple(run.tolist()) for run in runs if len(run) > 1)
    listed = list(range(count)[subset] if isinstance(subset, slice) else subset)
    nested: list[Any] = [listed] if listed and isinstance(listed[0], numbers.Real) else listed
    groups = tuple(
        tuple(sorted(whole_number(each, "each component of subset", 0) for each in group))
        for group in nested
    )
    members = [each for group in groups for each in group]
    if not all(groups) or len(set(members)) < len(members) or max(members, default=0) >= count:
        raise ValueError(
            f"subset must name different components from 0 to {count - 1}, not {subset}"
        )
    return groups


def described(groups: Groups, names: Sequence[Any], split_tie: bool | None) -> Iterator[str]:
    """`split_tie` is None unless the groups were chosen by their ties."""
    if groups and (split_tie is not None or len(groups[0]) < len(names)):
        listed = (", ".join(str(names[each]) for each in group) for group in groups)
        yield f"Rotated together: {'; '.join(listed)}"
    elif split_tie is not None:
        yield "No two of these eigenvalues are tied, so nothing was rotated"
    if split_tie:
        yield (
            f"Component {len(names)} is tied with the next, so the cut is unstable; "
            "keep more or fewer components"
        )
