# Writes groups.json: the two schools of Holzinger and Swineford, rotated together by lavaan.
# `joint` is lavaan's optimiser on loadings of uncorrelated factors. `whole` is its entire
# procedure, which hands that optimiser oblique patterns as if their factors were uncorrelated.
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(1)
schools <- split(HolzingerSwineford1939[paste0("x", 1:9)], HolzingerSwineford1939$school)
unrotated <- lapply(schools, function(x) {
  unname(unclass(factanal(x, 3, rotation = "none")$loadings))
})
first <- unclass(varimax(unrotated[[1]])$loadings)
turned <- lapply(unname(unrotated), function(A) with(svd(t(A) %*% first), A %*% u %*% t(v)))
cases <- data.frame(
  criterion = c("quartimin", "quartimin", "geomin", "geomin", "varimax"),
  orthogonal = c(FALSE, FALSE, FALSE, TRUE, TRUE),
  weight = c(0.5, 0.1, 0.5, 0.5, 0.5)
)
solutions <- lapply(split(cases, seq_len(nrow(cases))), function(case) {
  turns <- lavaan:::lav_mat_rotate_pairwise_mg(
    turned, orthogonal = case$orthogonal, method_fname = paste0("lav_mat_rotate_", case$criterion),
    mg_agreement_weight = case$weight, tol = 1e-14, max_iter = 10000
  )
  joint <- Map(function(A, T) if (case$orthogonal) A %*% T else A %*% t(solve(T)), turned, turns)
  whole <- lavaan:::lav_mat_rotate_mg(
    unname(unrotated), orthogonal = case$orthogonal, method = case$criterion,
    mg_agreement_weight = case$weight, tol = 1e-14
  )
  value <- as.numeric(attr(turns, "info")$method.value)
  c(as.list(case), list(value = value, joint = joint, whole = whole$lambdaList))
})
write_json(list(unrotated = unrotated, solutions = unname(solutions)), "groups.json",
           digits = 9, auto_unbox = TRUE)
