# Records marginaleffects' averages, and the numbers of regression tables. Run it from the project's root.
library(marginaleffects)
library(splines)
# Version 0.32 has a shortcut that learns poly() and ns() again on the changed rows. Without it,
# marginaleffects calls predict(), which keeps the fitted basis.
for (class in c("glm", "lm")) {
  registerS3method("get_model_matrix", class, function(...) NULL, asNamespace("marginaleffects"))
}
d <- read.csv("datasets/birthwt.csv")
d$origin <- factor(c("white", "black", "other")[d$race], c("white", "other", "black"))
d$visits <- c("none", "one", "more")[pmin(d$ftv, 2) + 1]
d$irritable <- d$ui == 1
d$size <- cut(d$bwt, c(0, 2500, 3300, 6000), c("small", "medium", "large"), ordered_result = TRUE)
tight <- glm.control(1e-13)
fits <- list(
  logit = glm(low ~ smoke * poly(age, 2) + sqrt(lwt) + origin + irritable, binomial, d, control = tight),
  rate = glm(ftv ~ ns(age, 3) + factor(race) * smoke + offset(log(lwt)), poisson, d, control = tight),
  # Rescaled, since marginaleffects differentiates badly where coefficients are tiny.
  gamma = glm(I(bwt / 3000) ~ I(lwt / 100) * visits + log(lwt), Gamma, d, weights = age, control = tight),
  linear = lm(bwt ~ age * lwt + origin, d),
  ordinal = MASS::polr(size ~ age + log(lwt) + origin, d, Hess = TRUE, control = list(reltol = 1e-15)),
  classes = nnet::multinom(origin ~ age + smoke, d, reltol = 1e-16, trace = FALSE),
  hurdle = pscl::hurdle(ftv ~ age + smoke | age + origin, d, reltol = 1e-15)
)
ask <- function(fit, fun, ..., newdata = d) {
  found <- as.data.frame(fun(fits[[fit]], newdata = newdata, numderiv = "richardson", ...))
  found[setdiff(names(found), c("statistic", "p.value", "s.value", "df", "predicted_lo", "predicted_hi", "predicted"))]
}
averages <- list(
  logit_comparisons = ask("logit", avg_comparisons),
  logit_slopes = ask("logit", avg_slopes),
  logit_by = ask("logit", avg_comparisons, variables = c("smoke", "origin"), by = c("visits", "ht")),
  logit_ratio = ask("logit", avg_comparisons, variables = "origin", comparison = "lnratioavg", transform = exp, conf_level = 0.9),
  logit_steps = ask("logit", avg_comparisons, variables = list(lwt = 25, age = c(18, 35))),
  logit_clustered = ask("logit", avg_slopes, variables = "age", vcov = sandwich::vcovCL(fits$logit, ~age)),
  logit_five_numbers = ask("logit", avg_predictions, variables = "lwt"),
  logit_crossed = ask("logit", avg_predictions, variables = c("origin", "smoke")),
  logit_newdata = ask("logit", avg_slopes, variables = "age", newdata = d[d$lwt > 150, ], wts = "bwt"),
  rate_slopes = ask("rate", avg_slopes),
  rate_comparisons = ask("rate", avg_comparisons, wts = "lwt"),
  gamma_slopes = ask("gamma", avg_slopes, variables = "lwt", by = "visits"),
  gamma_predictions = ask("gamma", avg_predictions, by = "origin", wts = "age"),
  linear_slopes = ask("linear", avg_slopes, vcov = "HC3"),
  ordinal_slopes = ask("ordinal", avg_slopes, variables = "lwt"),
  ordinal_comparisons = ask("ordinal", avg_comparisons, variables = "origin"),
  classes_slopes = ask("classes", avg_slopes, variables = "age"),
  classes_predictions = ask("classes", avg_predictions, by = "smoke"),
  hurdle_slopes = ask("hurdle", avg_slopes, by = "ht")
)

ratios <- function(fit) {
  unname(cbind(exp(cbind(coef(fit), suppressMessages(confint(fit)))), coef(summary(fit))[, 4])[-1, , drop = FALSE])
}
known <- d[d$ftv < 4, ]
tables <- list(
  adjusted = ratios(glm(low ~ I(age / 10) + origin + smoke, binomial, known)),
  crude = do.call(rbind, lapply(c(low ~ I(age / 10), low ~ origin, low ~ smoke), function(f) ratios(glm(f, binomial, known)))),
  events = as.vector(tapply(known$low, known$origin, sum)),
  n = as.vector(table(known$origin)),
  curve = car::Anova(glm(low ~ ns(age, 3) + smoke, binomial, d), test = "Wald")[1, 3]
)
jsonlite::write_json(c(averages, tables), "tests/recorded/averages.json", digits = I(10), auto_unbox = TRUE, dataframe = "columns")
