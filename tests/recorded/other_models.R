# Records what MASS and nnet answer, for tests/test_glm_nb.py and tests/test_multinom.py:
#   LANG=en_US.UTF-8 Rscript tests/recorded/other_models.R
library(MASS)
library(nnet)
options(width = 80, warn = -1)
index <- jsonlite::fromJSON("datasets/index.json", simplifyVector = FALSE)

load_data <- function(name) {
  d <- read.csv(file.path("datasets", paste0(name, ".csv")), check.names = FALSE)
  factors <- index[[name]]$factors
  for (column in names(factors)) {
    d[[column]] <- factor(d[[column]], unlist(factors[[column]]$levels),
                          ordered = isTRUE(factors[[column]]$ordered))
  }
  d
}
shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
fit_with <- function(fun, case, extra = "") {
  assign("d", load_data(case$data), globalenv())
  given <- unlist(case$arguments)
  arguments <- paste0(sprintf(", %s = %s", names(given), given), collapse = "")
  eval(str2lang(sprintf("%s(%s, data = d%s%s)", fun, case$formula, arguments, extra)), globalenv())
}
case <- function(data, formula, smaller, ...) {
  list(data = data, formula = formula, smaller = smaller, arguments = list(...))
}

negative_binomial <- function(case) {
  fit <- fit_with("glm.nb", case)
  small <- update(fit, as.formula(case$smaller))
  c(case, list(
    printed = list(
      fit = shown(fit), summary = shown(summary(fit)), anova = shown(anova(fit)),
      between = shown(anova(fit, small)), drop1 = shown(drop1(fit, test = "Chisq")),
      add1 = shown(add1(small, formula(fit), test = "Chisq")), type2 = shown(car::Anova(fit)),
      step = paste(capture.output(chosen <- step(fit)), collapse = "\n")),
    numbers = list(
      totals = c(fit$theta, fit$SE.theta, deviance(fit), fit$null.deviance, AIC(fit), BIC(fit)),
      coefficients = coef(fit), confint = confint(fit), chosen = chosen$theta,
      hc0 = diag(sandwich::vcovHC(fit, "HC0")), hc3 = diag(sandwich::vcovHC(fit, "HC3")),
      rstandard = head(rstandard(fit)), rstudent = head(rstudent(fit)),
      cooks = head(cooks.distance(fit)), dffits = head(dffits(fit)),
      se_fit = head(predict(fit, type = "response", se.fit = TRUE)$se.fit))))
}

# nnet stops its quasi-Newton search early by default, so it is run to the limit of its precision.
multinomial <- function(case) {
  fit <- fit_with("multinom", case, ", trace = FALSE, reltol = 1e-16, abstol = 0, maxit = 1e4")
  small <- update(fit, as.formula(case$smaller))
  by_class <- function(x) if (is.matrix(x)) x else t(x)
  c(case, list(
    printed = list(
      fit = shown(fit), summary = shown(summary(fit)),
      wald = shown(summary(fit, Wald.ratios = TRUE)), between = shown(anova(fit, small)),
      untested = shown(anova(fit, small, test = "none")), type2 = shown(car::Anova(fit))),
    names = rownames(vcov(fit)), predicted = as.character(head(predict(fit), 20)),
    numbers = list(
      totals = c(deviance(fit), AIC(fit), BIC(fit)), coefficients = by_class(coef(fit)),
      errors = by_class(summary(fit)$standard.errors), covariances = vcov(fit)[1, ],
      lower = matrix(confint(fit), ncol = 2 * nrow(by_class(coef(fit))))[, 1],
      fitted = head(fitted(fit)[, ncol(fitted(fit))]),
      residuals = head(residuals(fit)[, ncol(fitted(fit))]))))
}

counts <- list(
  quine = case("quine", "Days ~ Eth + Sex + Age + Lrn", ". ~ . - Age"),
  root = case("quine", "Days ~ Eth * Age", ". ~ . - Eth:Age", link = "sqrt"),
  identity = case("warpbreaks", "breaks ~ wool + tension", ". ~ wool", link = "identity"),
  crabs = case("crabs", "Satellites ~ Width + Dark + GoodSpine", ". ~ . - Dark"),
  weighted = case("quine", "Days ~ Eth + Lrn", ". ~ Eth", weights = "as.numeric(Age)"),
  offset = case("quine", "Days ~ Eth + Sex + offset(log(as.numeric(Age)))", ". ~ . - Eth",
                subset = "Days < 60"),
  missing = case("airquality", "Ozone ~ Wind + poly(Temp, 2)", ". ~ . - Wind"))
classes <- list(
  housing = case("housing", "Sat ~ Infl + Type + Cont", ". ~ . - Type", weights = "Freq"),
  interaction = case("housing", "Sat ~ Infl * Cont", ". ~ Infl + Cont", weights = "Freq"),
  numeric = case("birthwt", "race ~ scale(age) + smoke", ". ~ smoke", subset = "lwt > 90"),
  binary = case("birthwt", "low ~ scale(age) + smoke", ". ~ smoke"),
  logical = case("birthwt", "I(bwt > 3000) ~ ui + smoke", ". ~ smoke"),
  no_intercept = case("warpbreaks", "tension ~ 0 + wool + scale(breaks)", ". ~ . - scale(breaks)"),
  missing = case("airquality", "factor(Month) ~ scale(Ozone) + scale(Wind)", ". ~ scale(Ozone)"),
  counts = case("birthwt", "cbind(ftv, ptl, race) ~ smoke + scale(age)", ". ~ smoke"))

jsonlite::write_json(
  list(glm_nb = lapply(counts, negative_binomial), multinom = lapply(classes, multinomial)),
  "tests/recorded/other_models.json", auto_unbox = TRUE, digits = I(12), pretty = TRUE)
