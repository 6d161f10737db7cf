# Records robust errors, selection and effects of nnet's multinom. Run it from the project's root.
library(nnet)
library(sandwich)
library(marginaleffects)
birthwt <- read.csv("datasets/birthwt.csv")
birthwt$race <- factor(birthwt$race)
birthwt$w <- 1 + birthwt$ftv %% 3
fit <- multinom(race ~ age + lwt + smoke, birthwt, reltol = 1e-16, maxit = 1e4, trace = FALSE)
weighted <- update(fit, weights = w)

# sandwich's scores for multinom leave out the weights, so they do not add up to zero.
# It is given those of the weighted likelihood instead.
stopifnot(max(abs(colSums(estfun(weighted)))) > 1)
by_hand <- structure(list(), class = "by_hand")
estfun.by_hand <- function(x, ...) estfun(weighted) * birthwt$w
bread.by_hand <- function(x, ...) vcov(weighted) * nrow(birthwt)
stopifnot(max(abs(colSums(estfun(by_hand)))) < 1e-3)
robust <- function(x) {
  list(
    HC0 = sandwich(x),
    HC1 = sandwich(x, adjust = TRUE),
    clustered = vcovCL(x, cluster = birthwt$age, type = "HC0"),
    two_way = vcovCL(x, cluster = birthwt[c("age", "ftv")], type = "HC0", multi0 = FALSE)
  )
}

trace <- FALSE # add1 for multinom looks for this name in its caller.
small <- update(fit, . ~ smoke)
new <- birthwt[c(1, 50, 150), ]
columns <- function(table) as.data.frame(table)[c("estimate", "std.error")]
invisible(capture.output({
  added <- add1(small, ~ . + age + lwt + ht)
  chosen <- MASS::stepAIC(small, ~ . + age + lwt + ht + ui + low, trace = FALSE)
}))
answers <- list(
  plain = robust(fit),
  weighted = robust(by_hand),
  added = added$AIC,
  chosen = list(terms = labels(terms(chosen)), aic = AIC(chosen)),
  predictions = columns(predictions(fit, newdata = new, numderiv = "fdcenter")),
  smoke = columns(avg_comparisons(fit, variables = "smoke", numderiv = "fdcenter"))
)
jsonlite::write_json(answers, "tests/recorded/multinom_inference.json", digits = 10, auto_unbox = TRUE)
