# Time lavaan's multi-group rotation for analyses.py: a file of doubles, and its shape. Prints seconds.
given <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(given[-1])
groups <- array(readBin(given[1], "double", prod(shape)), shape[c(2, 3, 1)])
rotate <- lavaan:::lav_mat_rotate_mg
groups <- lapply(seq_len(shape[1]), function(group) groups[, , group])
cat(system.time(rotate(groups, orthogonal = FALSE, method = "quartimin"))[["elapsed"]])
