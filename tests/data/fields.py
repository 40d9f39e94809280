"""`python -m tests.data.fields` writes fields.npz, with what xeofs gives."""

from pathlib import Path

import numpy as np

from examples.rotated_eofs import ocean

FILE = Path(__file__).with_suffix(".npz")
FIELD = ocean(months=60, step=20)[0]
# Hilbert, standardised, and the power of promax.
CASES = {
    "plain": (False, False, None),
    "varimax": (False, True, 1),
    "promax": (False, False, 3),
    "hilbert": (True, True, None),
    "hilbert varimax": (True, False, 1),
    "hilbert promax": (True, False, 2),
}

if __name__ == "__main__":
    from xeofs import single

    results = {}
    for name, (hilbert, standardize, power) in CASES.items():
        kind = "HilbertEOF" if hilbert else "EOF"
        model = getattr(single, kind)(4, use_coslat=True, standardize=standardize, solver="full")
        model.fit(FIELD, "time")
        if power:
            rotator = getattr(single, f"{kind}Rotator")(
                4, power=power, rtol=1e-15, max_iter=100_000
            )
            model = rotator.fit(model)
        results[f"{name} maps"] = model.components().transpose("lat", "lon", "mode")
        results[f"{name} scores"] = model.scores(normalized=True).transpose("time", "mode")
        results[f"{name} shares"] = model.explained_variance_ratio()
    np.savez_compressed(FILE, **results)
