# Time one R tool for peers.py: tool, criterion, folder, rows, columns, count.
words <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(words[4:6])
stack <- array(readBin(file.path(words[3], "input.bin"), "double", prod(shape)), shape)
rotate <- if (words[1] == "stats::varimax") {
  function(A) stats::varimax(A, normalize = FALSE)$loadings
} else if (words[2] == "varimax") {
  function(A) GPArotation::GPForth(A, method = "varimax", maxit = 10000)$loadings
} else {
  function(A) GPArotation::GPFoblq(A, method = words[2], maxit = 10000)$loadings
}
everything <- function() vapply(seq_len(shape[3]), function(i) as.numeric(rotate(stack[, , i])),
                                numeric(prod(shape[1:2])))
invisible(rotate(stack[, , 1]))
seconds <- c()
while (length(seconds) < 200 && sum(seconds) < 1.5) {
  began <- Sys.time()
  loadings <- everything()
  seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}
writeBin(as.numeric(loadings), file.path(words[3], "output.bin"))
cat("NaN", median(seconds))
