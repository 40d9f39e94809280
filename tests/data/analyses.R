# Writes analyses.json, with what R gives for three public data sets, and holzinger9.csv.
# Run in this folder, with psych, GPArotation, lavaan and jsonlite installed.
suppressMessages({library(psych); library(lavaan); library(jsonlite)})
plain <- function(x) matrix(as.numeric(x), nrow(x))
holzinger <- HolzingerSwineford1939[, 7:15]
write.csv(round(holzinger, 7), "holzinger9.csv", row.names = FALSE)
items <- na.omit(bfi[, 1:25])

describe <- function(correlations, n, factors) {
  ml <- factanal(covmat = correlations, factors = factors, n.obs = n, rotation = "none")
  by_psych <- function(method) {
    fit <- fa(correlations, factors, n.obs = n, fm = method, rotate = "none", min.err = 1e-9, max.iter = 5000)
    list(uniquenesses = unname(fit$uniquenesses), chi_square = fit$STATISTIC,
         rmsea = unname(fit$RMSEA[1]), tli = fit$TLI, bic = fit$BIC)
  }
  list(correlations = plain(correlations), n = n, factors = factors,
       factanal = list(uniquenesses = unname(ml$uniquenesses), loadings = plain(ml$loadings),
                       chi_square = unname(ml$STATISTIC), p_value = unname(ml$PVAL)),
       ml = by_psych("ml"), minres = by_psych("minres"), pa = by_psych("pa"))
}
sets <- list(
  holzinger9 = describe(cor(holzinger), 301, 3),
  harman24 = describe(Harman74.cor$cov, 145, 4),
  bfi25 = describe(cor(items), nrow(items), 5)
)

first <- function(scores) plain(scores[1:10, ])
scores <- list(
  varimax = first(factanal(holzinger, 3, scores = "regression")$scores),
  varimax_bartlett = first(factanal(holzinger, 3, scores = "Bartlett")$scores),
  oblimin = first(fa(holzinger, 3, fm = "ml", rotate = "oblimin", scores = "regression")$scores),
  oblimin_bartlett = first(fa(holzinger, 3, fm = "ml", rotate = "oblimin", scores = "Bartlett")$scores)
)

errors <- function(rotation, se, ...) {
  fit <- efa(holzinger, nfactors = 3, rotation = rotation, rotation.args = list(...),
             rotation.se = se, output = "lavaan")
  solution <- standardizedSolution(fit)
  loadings <- solution[solution$op == "=~", ]
  between <- solution[solution$op == "~~" & solution$lhs != solution$rhs, ]
  list(loadings = matrix(loadings$est.std, 9), errors = matrix(loadings$se, 9), phi_errors = between$se)
}
# For geomin, lavaan's default ("bordered") is up to 12% from simulation, and its "delta" 3%.
standard_errors <- list(
  varimax = errors("varimax", "bordered", row.weights = "none", orthogonal = TRUE),
  geomin = errors("geomin", "delta", geomin.epsilon = 0.01)
)
write_json(list(sets = sets, scores = scores, standard_errors = standard_errors), "analyses.json",
           digits = 8, auto_unbox = TRUE)
