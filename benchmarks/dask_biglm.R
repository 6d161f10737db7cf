# Times biglm::bigglm on a folder of raw columns, which are read off the clock. Prints JSON.
suppressMessages(library(biglm))
folder <- commandArgs(TRUE)[1]
columns <- commandArgs(TRUE)[-1]
paths <- setNames(file.path(folder, columns), columns)
data <- list2DF(lapply(paths, function(path) readBin(path, "double", file.size(path) / 8)))
formula <- reformulate(setdiff(columns, "y"), "y")
seconds <- system.time(fit <- bigglm(formula, data, binomial(), chunksize = 1e5))[["elapsed"]]
cat(sprintf('{"seconds": %g, "coefficients": [%s]}', seconds, toString(coef(fit))))
