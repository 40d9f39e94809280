# For questionnaires.py, in the given folder: psych's counts of factors, or the peers' seconds on bfi.
suppressMessages({library(psych); library(lavaan)})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
options(mc.cores = 1)
set.seed(1)
quietly <- function(call) suppressMessages(suppressWarnings({capture.output(result <- call); result}))
count <- function(data, ...) {
  tryCatch(quietly(fa.parallel(data, fa = "fa", plot = FALSE, ...)$nfact), error = function(e) -1)
}
if (arguments[2] == "counts") {
  for (file in sort(list.files())) cat(count(read.csv(file, header = FALSE)), "\n")
} else {
  items <- bfi[, 1:25]
  write.csv(items, "bfi.csv", row.names = FALSE)
  report <- function(call) cat(median(replicate(3, system.time(quietly(call()))[["elapsed"]])), "\n")
  report(function() lavCor(items, ordered = names(items), missing = "pairwise"))
  report(function() efa(items, nfactors = 5, missing = "ml", rotation = "varimax", se = "none"))
  report(function() count(items))
}
