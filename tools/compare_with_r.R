# Fits the models that compare_with_r.py wrote to a folder, and writes one line of JSON for each.
suppressMessages(library(MASS))
setwd(commandArgs(TRUE)[1])

numbers <- function(values) {
  text <- sprintf("%.17g", values)
  text[is.na(values)] <- "NaN"
  paste0("[", paste(sub("Inf", "Infinity", text), collapse = ","), "]")
}

described <- function(call, rows) {
  halved <- FALSE
  fit <- withCallingHandlers(eval(str2lang(call)), warning = function(w) {
    halved <<- halved || grepl("truncated due to divergence", conditionMessage(w))
  })
  errors <- coef(fit)
  errors[!is.na(errors)] <- coef(summary(fit))[, 2]
  values <- list(
    coefficients = coef(fit), errors = errors, deviance = fit$deviance,
    null_deviance = fit$null.deviance, aic = fit$aic, df_residual = fit$df.residual,
    df_null = fit$df.null, iter = fit$iter, converged = as.numeric(fit$converged),
    halved = as.numeric(halved)
  )
  paste0("{", paste0('"', names(values), '":', sapply(values, numbers), collapse = ","), "}")
}

calls <- readLines("calls.txt")
answers <- sapply(seq_along(calls), function(i) {
  rows <- read.csv(paste0(i - 1, ".csv"), na.strings = "")
  tryCatch(suppressWarnings(described(calls[i], rows)), error = function(e) "null")
})
writeLines(answers, "answers.jsonl")
