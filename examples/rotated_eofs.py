"""Rotated EOFs of a simulated ocean: four regional modes that plain EOFs mix."""

import sys

import numpy as np
import xarray as xr

import jaxrot

CENTRES = [(0, 210), (35, 180), (-35, 250), (10, 70)]  # latitude and longitude


def ocean(months=240, step=5, seed=0):
    """Temperatures by time, lat and lon, with NaN on land; and the patterns behind them."""
    generator = np.random.default_rng(seed)
    grid = xr.Dataset(coords={"lat": np.arange(-70, 71, step), "lon": np.arange(0, 360, step)})
    bumps = [np.exp(-(((grid.lat - y) / 18) ** 2) - ((grid.lon - x) / 35) ** 2) for y, x in CENTRES]
    patterns = xr.concat(bumps, "source")
    time = {"time": xr.date_range("2000-01-01", periods=months, freq="MS")}
    indices = xr.DataArray(generator.normal(size=(months, len(CENTRES))), time, ["time", "source"])
    field = xr.dot(indices, patterns) + 28 * np.cos(np.deg2rad(grid.lat))
    field += 0.2 * generator.normal(size=field.shape)
    land = (abs(grid.lon - 120 + grid.lat / 2) < 18) | (
        abs(grid.lon - 310) + abs(grid.lat) / 2 < 30
    )
    return field.where(~land), patterns.where(~land)


def analyse(field):
    return jaxrot.pca(field, 4, dim="time", weights="coslat", rotation="varimax")


if __name__ == "__main__":
    field, _ = ocean()
    fit = analyse(field)
    indices = fit.scores(field)  # by time and mode
    panels = jaxrot.plot.maps(fit)
    panels[0].figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "rotated_eofs.png", dpi=80)
