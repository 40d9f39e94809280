# Writes questionnaires.json, with what psych and lavaan give, and bfi600.csv.
# Run in this folder, with psych, GPArotation, lavaan and jsonlite installed.
suppressMessages({library(psych); library(lavaan); library(jsonlite)})
plain <- function(x) matrix(as.numeric(x), nrow(x))
items <- bfi[1:600, 1:15]
write.csv(items, "bfi600.csv", row.names = FALSE, na = "")
complete <- na.omit(items)
holzinger <- read.csv("holzinger9.csv")
latent <- function(data, ordered = names(data)) {
  plain(suppressWarnings(lavCor(data, ordered = ordered, missing = "pairwise")))
}
binary <- as.data.frame(1 * (items[1:80, 1:6] > 2))  # some of its tables have an empty cell
mixed <- cbind(holzinger[1:3], as.data.frame(lapply(holzinger[4:6], findInterval, c(2, 3, 4))))
correlations <- list(
  polychoric = latent(items), tetrachoric = latent(na.omit(binary)),
  mixed = latent(mixed, names(mixed)[4:6]),
  thresholds = as.numeric(lavCor(items, ordered = names(items), missing = "pairwise", output = "th"))
)

measures <- c("chisq", "df", "cfi", "tli", "srmr", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper")
by_lavaan <- function(data, standardized = TRUE, ...) {
  fit <- efa(data, nfactors = 3, rotation = "varimax", output = "lavaan",
             rotation.args = list(row.weights = "none", orthogonal = TRUE, std.ov = standardized), ...)
  solution <- if (standardized) standardizedSolution(fit) else parameterEstimates(fit)
  part <- function(op, column) solution[solution$op == op & (op != "~~" | solution$lhs %in% names(data)), column]
  estimate <- if (standardized) "est.std" else "est"
  list(loadings = matrix(part("=~", estimate), ncol(data)), errors = matrix(part("=~", "se"), ncol(data)),
       uniquenesses = part("~~", estimate), fit = as.list(fitMeasures(fit, measures)), object = fit)
}
gapped <- holzinger
gapped[outer(1:301, 1:9, function(row, column) (7 * row + column^2) %% 11 < 2)] <- NA
fits <- list(
  fiml = by_lavaan(gapped, missing = "ml"),
  fiml_robust = by_lavaan(gapped, missing = "ml", estimator = "MLR"),
  robust = by_lavaan(complete, estimator = "MLMV"),
  covariances = by_lavaan(holzinger, FALSE, likelihood = "wishart"),
  plain = by_lavaan(holzinger)
)
fits$robust$scaled <- unname(fitMeasures(fits$robust$object, "chisq.scaled"))
ordinal <- efa(complete, nfactors = 3, ordered = TRUE, estimator = "ULSMV", rotation = "varimax",
               rotation.args = list(row.weights = "none", orthogonal = TRUE), output = "lavaan")
solution <- subset(standardizedSolution(ordinal), op == "=~")
fits$ordinal <- list(loadings = matrix(solution$est.std, 15), errors = matrix(solution$se, 15),
                     scores = plain(lavPredict(ordinal, newdata = complete)[1:20, ]))
fits$fiml$scores <- plain(lavPredict(fits$fiml$object)[1:20, ])
fits <- lapply(fits, function(fit) fit[names(fit) != "object"])

adequacy <- KMO(complete)
hierarchy <- suppressWarnings(omega(complete, 3, fm = "ml", plot = FALSE))
scale <- suppressMessages(alpha(complete[1:5], keys = "A1"))$total
oblimin <- fa(holzinger, 3, fm = "ml", rotate = "oblimin")
scores <- function(method) plain(factor.scores(holzinger, oblimin, method = method)$scores[1:10, ])
varimax <- fa(holzinger, 3, fm = "ml", rotate = "varimax")
reports <- list(
  kmo = adequacy$MSA, item_kmo = unname(adequacy$MSAi),
  bartlett = cortest.bartlett(cor(complete), nrow(complete))$chisq,
  alpha = scale$raw_alpha, standardized_alpha = scale$std.alpha,
  omega = list(alpha = hierarchy$alpha, total = hierarchy$omega.tot, hierarchical = hierarchy$omega_h,
               ecv = unname(hierarchy$ECV[1]), loadings = plain(abs(hierarchy$schmid$sl[, 1:4]))),
  complexity = unname(oblimin$complexity), determinacy = sort(sqrt(unname(oblimin$R2))),
  rmsea = unname(oblimin$RMSEA[1:3]), ten_berge = scores("tenBerge"),
  anderson_rubin = plain(factor.scores(holzinger, varimax, method = "Anderson")$scores[1:10, ]),
  thurstone = plain(Thurstone)
)
write_json(list(correlations = correlations, fits = fits, reports = reports), "questionnaires.json",
           digits = 6, auto_unbox = TRUE)
