"""Write `saved-VERSION.pickle`: one result of each kind, with the values that it showed."""

import pickle
from pathlib import Path

import numpy as np

import jaxrot
from jaxrot.sklearn import RotatedFactorAnalysis, RotatedPCA

HERE = Path(__file__).parent
DATA = np.loadtxt(HERE / "holzinger9.csv", delimiter=",", skiprows=1)
READINGS = {
    "rotation": lambda result: (result.structure, result.optima[0].loadings, result.history.value),
    "batch": lambda result: (result[1].communalities, jaxrot.align(result).loadings),
    "alignment": lambda result: (result.loadings, result.congruence, result.phi),
    "factors": lambda fit: (fit.scores(DATA[:3]), fit.standard_errors().loadings),
    "components": lambda fit: (fit.scores(DATA[:3]), fit.bootstrap(DATA, 5).loadings),
    "bootstrap": lambda result: (result.lower.phi, result.replicates.loadings),
    "objects": lambda fit: (fit.bootstrap(DATA, 3).loadings,),
    "scree": lambda scree: (scree.thresholds, scree.n_factors),
    "comparison": lambda result: (result.table.steps, result.histories["lbfgs"].value),
    "report": lambda report: (int(report.usable),),
    "factor estimator": lambda estimator: (estimator.transform(DATA[:3]),),
    "component estimator": lambda estimator: (estimator.transform(DATA[:3]),),
}

if __name__ == "__main__":
    stack = jaxrot.simulate_loadings(3, 9, 3)
    factors = jaxrot.factor_analysis(DATA, 3, rotation="oblimin")
    results = {
        "rotation": jaxrot.rotate(stack[0], "oblimin", history=True, max_steps=40),
        "batch": jaxrot.rotate(stack, "oblimin"),
        "alignment": jaxrot.align(jaxrot.rotate(stack, "oblimin")),
        "factors": factors,
        "components": jaxrot.pca(DATA, 3, rotation="oblimin"),
        "bootstrap": factors.bootstrap(DATA, 5),
        "objects": jaxrot.pca(
            DATA,
            3,
            rotation=jaxrot.criteria.quadratic_right_constant,
            solver=jaxrot.solvers.LBFGS(3),
        ),
        "scree": jaxrot.parallel_analysis(DATA),
        "comparison": jaxrot.compare_solvers(stack[0], solvers=["lbfgs"], n_starts=2),
        "report": jaxrot.check_criterion("varimax"),
        "factor estimator": RotatedFactorAnalysis(3).fit(DATA),
        "component estimator": RotatedPCA(3).fit(DATA),
    }
    saved = {name: (result, READINGS[name](result)) for name, result in results.items()}
    (HERE / f"saved-{jaxrot.__version__}.pickle").write_bytes(pickle.dumps(saved))
