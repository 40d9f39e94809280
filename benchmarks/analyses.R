# Time R for analyses.py, in the given folder. Prints a name and seconds per fit on each line.
suppressMessages({library(psych); library(GPArotation)})
setwd(commandArgs(trailingOnly = TRUE)[1])
write.csv(bfi[, 1:25], "bfi.csv", row.names = FALSE)
data <- as.matrix(read.csv("data.csv"))
stack <- array(readBin("stack.bin", "double", 25 * 25 * 100), c(25, 25, 100))
report <- function(name, fits, repeats, call) {
  seconds <- replicate(repeats, system.time(call())[["elapsed"]])
  cat(name, median(seconds) / fits, "\n")
}
report("psych", 1, 7, function() fa(data, 5, fm = "ml", rotate = "varimax"))
report("factanal", 100, 3, function() for (i in 1:100) factanal(covmat = stack[, , i], factors = 5))
report("bootstrap", 40, 1, function() fa(bfi[, 1:25], 5, fm = "ml", rotate = "oblimin", n.iter = 40))
