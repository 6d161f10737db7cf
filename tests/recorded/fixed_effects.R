# Records what fixest answers, and sandwich for clustered HC2 and HC3:
#   LANG=en_US.UTF-8 Rscript tests/recorded/fixed_effects.R
library(fixest)
options(width = 80, warn = -1)
setFixest_notes(FALSE)

# An unbalanced panel with singletons, firms without events, and two regions that share no year.
set.seed(3)
n <- 240
panel <- data.frame(firm = sample(45, n, TRUE, prob = (45:1)^1.5), x = round(rnorm(n), 2),
                    kind = sample(c("a", "b", "c"), n, TRUE), w = sample(4, n, TRUE))
panel$year <- sample(5, n, TRUE) + 10 * (panel$firm %% 3 == 0)
eta <- 0.5 * panel$x + rnorm(45, sd = 0.8)[panel$firm] + 0.2 * (panel$year %% 10) - 0.6
panel$count <- rpois(n, exp(eta))
panel$event <- rbinom(n, 1, plogis(eta))
panel$amount <- round(rgamma(n, 5, exp(-eta)), 2)
tables <- list(panel = panel, Grunfeld = read.csv("datasets/Grunfeld.csv"),
               Fatalities = read.csv("datasets/Fatalities.csv"))

shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
absorbed <- function(fun, data, formula, clusters, family = NULL, link = NULL, ...) {
  given <- list(...)
  arguments <- c(list(as.formula(formula), tables[[data]], fixef.tol = 1e-11),
                 lapply(given, function(text) as.formula(paste("~", text))),
                 if (fun != "feols") list(glm.tol = 3e-13, glm.iter = 500),
                 if (fun == "feglm") list(family = call(family, link)))
  fit <- do.call(fun, arguments)
  tests <- function(...) unname(data.matrix(coeftable(fit, ...)))[, c(2, 4), drop = FALSE]
  by <- lapply(setNames(nm = clusters), function(text) as.formula(paste("~", text)))
  list(fun = fun, data = data, formula = formula, family = family, link = link, arguments = given,
       coefficients = as.list(coef(fit)), rows = obs(fit) - 1, deviance = deviance(fit),
       fitted = head(fitted(fit), 10), iid = tests(), hetero = tests(vcov = "hetero"),
       clustered = lapply(by, function(cluster) tests(cluster = cluster)),
       confint = unname(data.matrix(confint(fit, cluster = by[[1]]))),
       fixef = if (length(fit$fixef_vars) %in% 1:2) lapply(fixef(fit), as.list),
       printed = shown(fit), summary = shown(summary(fit, cluster = by[[1]])))
}
fits <- list(
  investment = absorbed("feols", "Grunfeld", "invest ~ value + capital | firm + year",
                        c("firm", "firm + year")),
  deaths = absorbed("fepois", "Fatalities", "fatal ~ beertax + unemp | state + year",
                    c("state", "state + year"), offset = "log(pop)"),
  combined = absorbed("feols", "panel", "log(amount) ~ x | firm^kind + year", c("firm", "kind^year")),
  weighted = absorbed("feols", "panel", "amount ~ x * kind | firm + year", c("firm", "w + year"),
                      weights = "w"),
  aliased = absorbed("feols", "panel", "amount ~ x + sqrt(firm) | firm", "year", offset = "w"),
  plain = absorbed("feols", "panel", "amount ~ x", "firm", subset = "w > 1"),
  counts = absorbed("fepois", "panel", "count ~ x + kind | firm + year",
                    c("firm", "firm + year + w")),
  amounts = absorbed("fepois", "panel", "amount ~ x | firm + year + kind", "firm", weights = "w"),
  logit = absorbed("feglm", "panel", "event ~ x | firm + kind", "firm", "binomial", "logit"),
  probit = absorbed("feglm", "panel", "event ~ x | firm", "firm", "binomial", "probit"),
  quasi = absorbed("feglm", "panel", "count ~ x | firm", "firm", "quasipoisson", "log"),
  gamma = absorbed("feglm", "panel", "amount ~ x | firm + year", "firm", "Gamma", "log"))

leveraged <- function(fit) lapply(c(HC2 = "HC2", HC3 = "HC3"), function(type) list(
  firm = unname(sandwich::vcovCL(fit, panel$firm, type = type)),
  "firm + year" = unname(sandwich::vcovCL(fit, panel[c("firm", "year")], type = type))))
jackknives <- list(
  lm = leveraged(lm(amount ~ x + kind, panel)),
  glm = leveraged(glm(count ~ x + kind, poisson, panel, weights = w)))

jsonlite::write_json(list(panel = as.list(panel), fits = fits, jackknives = jackknives),
                     "tests/recorded/fixed_effects.json", auto_unbox = TRUE, digits = I(12),
                     null = "null")
