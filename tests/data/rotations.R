# Writes rotations.json: published matrices, and GPArotation's best of 60 starts on them.
# Run in this folder, with GPArotation, psych, lavaan and jsonlite installed.
suppressMessages({library(GPArotation); library(jsonlite)})
set.seed(1)
plain <- function(x) matrix(as.numeric(x), nrow(x))
unrotated <- function(data, factors) {
  round(plain(factanal(na.omit(data), factors, rotation = "none")$loadings), 6)
}
matrices <- list(
  box26 = plain(box26),
  bfi25 = unrotated(psych::bfi[, 1:25], 5),
  holzinger9 = unrotated(lavaan::HolzingerSwineford1939[, 7:15], 3)
)

A <- matrices$holzinger9
best <- function(rotation, ...) plain(rotation(A, randomStarts = 60, eps = 1e-8, maxit = 1e5, ...)$loadings)
pattern <- ifelse(kronecker(diag(3), rep(1, 3)) == 1, NA, 0)
optima <- list(
  varimax = best(Varimax), quartimax = best(quartimax), varimin = best(varimin),
  equamax = best(equamax), parsimax = best(parsimax), entropy = best(entropy),
  mccammon = best(mccammon), tandem1 = best(tandemI), tandem2 = best(tandemII),
  bifactor = best(bifactorT), bigeomin = best(bigeominT),
  quartimin = best(quartimin), oblimin = best(oblimin, gam = -0.5),
  binormamin = best(binormamin), geomin = best(geominQ), bentler = best(bentlerQ),
  infomax = best(infomaxQ), crawford_ferguson = best(cfQ, kappa = 0.1),
  simplimax = best(simplimax, k = 18), target = best(targetQ, Target = pattern),
  kaiser = best(quartimin, normalize = TRUE),
  promax = plain(promax(A)$loadings),
  kaiser_promax = plain(psych::kaiser(A, rotate = "Promax")$loadings)
)
# Smoothed by GPArotation, so these bound the Lp loss from above.
lp <- function(rotation, p) {
  sum(abs(rotation(matrices$bfi25, p = p, randomStarts = 20)$loadings)^p)
}
losses <- list(orthogonal = list(lp(lpT, 1), lp(lpT, 0.5)), oblique = list(lp(lpQ, 1), lp(lpQ, 0.5)))
axes <- A %*% svd(A)$v
optima$cureton_mulaik <- plain(quartimin(axes, normalize = "CM", eps = 1e-8, maxit = 1e5)$loadings)
write_json(list(matrices = matrices, optima = optima, lp = losses), "rotations.json",
           digits = 9, auto_unbox = TRUE)
