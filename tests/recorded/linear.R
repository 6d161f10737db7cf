# Records R's answers for lm, the residuals and type 3 tables of GLMs, and the Tweedie likelihood:
#   LANG=en_US.UTF-8 Rscript tests/recorded/linear.R
library(statmod)
options(width = 80, warn = -1)
index <- jsonlite::fromJSON("datasets/index.json", simplifyVector = FALSE)

load_data <- function(name) {
  d <- read.csv(file.path("datasets", paste0(name, ".csv")))
  for (column in names(index[[name]]$factors))
    d[[column]] <- factor(d[[column]], unlist(index[[name]]$factors[[column]]$levels))
  d
}
shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
plain <- function(x) unname(data.matrix(x))
case <- function(data, formula, ..., arguments = list()) list(data = data, formula = formula, ..., arguments = arguments)
fit_with <- function(fun, case, extra = "") {
  assign("d", load_data(case$data), globalenv())
  given <- paste0(sprintf(", %s = %s", names(case$arguments), unlist(case$arguments)), collapse = "")
  eval(str2lang(sprintf("%s(%s%s, data = d%s)", fun, case$formula, extra, given)), globalenv())
}
# What R refuses, as car does for aliased coefficients, is left out.
attempts <- function(...) {
  caller <- parent.frame()
  Filter(Negate(is.null), lapply(eval(substitute(alist(...))), function(e) tryCatch(eval(e, caller), error = function(e) NULL)))
}

linear <- function(case) {
  fit <- fit_with("lm", case)
  larger <- as.formula(paste(". ~ . +", case$added))
  last <- tail(names(na.omit(coef(fit))), 1)
  c(case, list(
    printed = attempts(
      fit = shown(fit), summary = shown(summary(fit)), anova = shown(anova(fit)),
      between = shown(anova(fit, update(fit, larger))), cp = shown(anova(fit, update(fit, larger), test = "Cp")),
      type2 = shown(car::Anova(fit, singular.ok = FALSE)), type3 = shown(car::Anova(fit, type = 3)),
      drop1 = shown(drop1(fit, test = "Chisq")), add1 = shown(add1(fit, larger, test = "F")),
      step = paste(capture.output(chosen <- step(fit, larger)), collapse = "\n")),
    numbers = attempts(
      glance = unlist(broom::glance(fit)), confint = plain(confint(fit, level = 0.9)),
      robust = plain(unclass(lmtest::coeftest(fit, sandwich::vcovHC(fit, "HC1")))),
      clustered = plain(lmtest::coefci(fit, vcov. = sandwich::vcovCL(fit, (seq_len(nrow(d)) %% 4)[as.integer(names(resid(fit)))]))),
      wald = plain(car::Anova(fit, type = 3, vcov. = sandwich::vcovHC(fit, "HC1"))),
      hypothesis = plain(car::linearHypothesis(fit, t(1 * (names(coef(fit)) == last)), 1)),
      prediction = plain(predict(fit, d[1:3, ], interval = "prediction", weights = 1:3)),
      partial = plain(head(residuals(fit, "partial"), 4)),
      influence = plain(head(cbind(hatvalues(fit), rstandard(fit), rstudent(fit), cooks.distance(fit),
                                   dffits(fit), covratio(fit), dfbetas(fit)), 4)))))
}

# The residual of a count is drawn between two ends. Any other is statmod's.
quantile_ends <- function(fit) {
  n <- fit$prior.weights
  unname(head(n = 12, sapply(1:0, function(less) switch(fit$family$family,
    binomial = qnorm(pbinom(round(n * fit$y) - less, n, fitted(fit))),
    poisson = qnorm(ppois(fit$y - less, fitted(fit))),
    qresiduals(fit)))))
}
generalized <- function(case) {
  fit <- fit_with("glm", case, paste(",", case$family))
  c(case, list(
    quantile = pnorm(quantile_ends(fit)), partial = plain(head(residuals(fit, "partial"), 4)),
    type3 = sapply(c("LR", "Wald", "F"), function(test) plain(car::Anova(fit, type = 3, test = test)), simplify = FALSE)))
}

densities <- expand.grid(y = c(0, 0.02, 1, 7.5, 90), mu = c(0.6, 20), power = c(1.02, 1.3, 1.7, 1.98), dispersion = c(0.05, 1, 30))
densities$log_density <- do.call(mapply, c(function(y, mu, power, dispersion) mgcv::ldTweedie(y, mu, power, dispersion)[1], densities))

profile <- function(case) {
  at <- function(power) {
    fit <- fit_with("glm", case, sprintf(", tweedie(%.15g, %s), epsilon = 1e-13, maxit = 200", power, case$link_power))
    log_lik <- function(s) sum(mapply(function(y, mu, w) mgcv::ldTweedie(y, mu, power, exp(s) / w)[1], fit$y, fitted(fit), fit$prior.weights))
    best <- optimize(log_lik, log(deviance(fit) / nobs(fit)) + c(-1, 1), maximum = TRUE, tol = 1e-8)
    c(power, best$objective, exp(best$maximum))
  }
  peak <- optimize(function(p) at(p)[2], c(1.1, 1.9), maximum = TRUE, tol = 1e-7)
  end <- function(far) uniroot(function(p) 2 * (peak$objective - at(p)[2]) - qchisq(0.95, 1), c(peak$maximum, far), tol = 1e-8)$root
  c(case, list(peak = at(peak$maximum), ends = c(end(1.1), end(1.9)), table = t(sapply(c(1.2, 1.5, 1.8), at))))
}

firth <- local({
  d <- load_data("sex2")
  anova(logistf::logistf(case ~ age + oc + vic + dia, d), logistf::logistf(case ~ age + vic, d))
})

recorded <- list(
  lm = lapply(list(
    plain = case("mtcars", "mpg ~ wt * factor(am) + qsec", added = "hp"),
    weighted = case("trees", "Volume ~ poly(Girth, 2)", added = "Height", arguments = list(weights = "1/Girth")),
    origin = case("anorexia", "Postwt ~ Treat - 1", added = "Prewt"),
    offset = case("anorexia", "Postwt ~ Treat + offset(Prewt)", added = "Prewt"),
    aliased = case("mtcars", "mpg ~ wt + I(2 * wt) + qsec", added = "am"),
    missing = case("airquality", "Ozone ~ Wind", added = "Temp"),
    few = case("clotting", "lot1 ~ poly(log(u), 3)", added = "lot2"),
    mean = case("trees", "Volume ~ 1", added = "Girth")), linear),
  glm = lapply(list(
    binary = case("birthwt", "low ~ age * smoke + lwt", family = "binomial"),
    trials = case("menarche", "cbind(Menarche, Total - Menarche) ~ Age", family = "binomial"),
    poisson = case("warpbreaks", "breaks ~ wool * tension", family = "poisson"),
    gaussian = case("trees", "Volume ~ Girth + Height", family = "gaussian", arguments = list(weights = "1/Girth")),
    Gamma = case("trees", "Volume ~ Girth + Height", family = "Gamma", arguments = list(weights = "Girth"))), generalized),
  densities = densities,
  profiles = lapply(list(
    plain = case("quine", "Days ~ Eth + Age", link_power = 0),
    exposure = case("quine", "Days ~ Eth", link_power = 0, arguments = list(weights = "as.numeric(Age)")),
    root = case("quine", "Days ~ Sex", link_power = 0.5)), profile),
  firth = c(firth$chisq, firth$df, firth$pval),
  longley = with(longley, data.frame(y = Employed * 1000, x1 = GNP.deflator, x2 = GNP * 1000, x3 = Unemployed * 10,
                                     x4 = Armed.Forces * 10, x5 = Population * 1000, x6 = Year)))
writeLines(jsonlite::toJSON(recorded, digits = 13, auto_unbox = TRUE, na = "null", dataframe = "columns"), "tests/recorded/linear.json")
