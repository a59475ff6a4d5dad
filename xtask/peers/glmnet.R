# Times glmnet on the arrays in a folder, prints the seconds and writes the slopes there.
suppressMessages(library(glmnet))
given <- commandArgs(trailingOnly = TRUE)
numbers <- function(name) {
  file <- file.path(given[1], name)
  readBin(file, "double", file.size(file) / 8)
}
x <- matrix(numbers("x"), nrow = as.numeric(given[2]))
y <- numbers("y")
lambdas <- numbers("lambdas")
tolerance <- as.numeric(given[3])
folds <- as.numeric(given[4])
solve <- function() {
  if (folds == 0) {
    return(glmnet(x, y, lambda = lambdas, standardize = FALSE, thresh = tolerance, maxit = 1e7))
  }
  labels <- (seq_along(y) - 1) %/% (length(y) / folds) + 1
  cv.glmnet(x, y, lambda = lambdas, foldid = labels, standardize = FALSE, thresh = tolerance, maxit = 1e7)$glmnet.fit
}
seconds <- system.time(fit <- solve())[["elapsed"]]
if (seconds < 2) seconds <- system.time(fit <- solve())[["elapsed"]]
writeBin(as.vector(as.matrix(fit$beta)), file.path(given[1], "slopes"))
cat(seconds)
