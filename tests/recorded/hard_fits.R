# Records tests/recorded/hard_fits.json. Run from the root of the repository.
suppressMessages({ library(MASS); library(logistf) })

tight <- logistf.control(maxit = 500, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10)
tight_profile <- logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10)
firth <- function(...) {
  fit <- do.call(logistf, list(..., control = tight, plcontrol = tight_profile))
  list(coefficients = coef(fit), errors = sqrt(diag(fit$var)), lower = fit$ci.lower,
       upper = fit$ci.upper, p_values = fit$prob)
}
steps <- data.frame(x = 1:10, y = rep(0:1, each = 5))
firths <- list(
  plain = firth(low ~ age + lwt + smoke, birthwt),
  partial = firth(low ~ age + factor(ptl), birthwt),
  complete = firth(y ~ x, steps),
  weights = firth(low ~ age + ht, birthwt, weights = birthwt$race),
  offset = firth(low ~ age + ht + offset(lwt / 100), birthwt)
)

# The same ill-conditioned designs as tests/test_accuracy.py, where they are explained.
designs <- c(
  years = "year + I(year^2) + I(year^3)", quartic = "year + I(year^2) + I(year^3) + I(year^4)",
  timestamps = "I(1700000000 + k)",
  squared_timestamps = "I(1700000000 + 86400 * k) + I((1700000000 + 86400 * k)^2)",
  scaled = "I(k / 2^40) + I(j * 2^40)", collinear = "k + I(k + j / 2^22)",
  aliased = "k + I(k + j / 2^42) + j", constant = "k + I(1 + j / 2^45)"
)
accuracy <- list()
for (rows in c(60, 60000)) for (family in c("gaussian", "poisson", "binomial")) {
  i <- seq_len(rows) - 1
  data <- data.frame(k = i %% 30, j = (i %% 30)^2 %% 7, year = 1990 + i %% 30)
  data$y <- (i %% 60)^3 %% 11 + data$k %/% 6
  if (family == "binomial") data$y <- data$y %% 2
  for (name in names(designs)) {
    fit <- suppressWarnings(glm(reformulate(designs[name], "y"), family, data))
    accuracy[[paste(name, family, rows)]] <- unname(coef(fit))
  }
}

means <- c(0.1, 0.35, 0.8)
families <- list()
for (call in c(
  sprintf('binomial(link = "%s")', c("logit", "probit", "cauchit", "cloglog", "log")),
  sprintf('poisson(link = "%s")', c("log", "sqrt", "identity")), 'gaussian(link = "inverse")',
  'Gamma(link = "inverse")', 'inverse.gaussian(link = "1/mu^2")',
  'negative.binomial(2, link = "log")', 'quasi(link = power(0.25), variance = "mu^2")'
)) {
  family <- eval(str2lang(call))
  y <- if (grepl("^neg", call)) c(0, 1, 5) else c(0.5, 0.25, 1)
  eta <- family$linkfun(means)
  families[[call]] <- list(eta = eta, slope = family$mu.eta(eta), variance = family$variance(means),
                           y = y, deviance = family$dev.resids(y, means, rep(1, 3)))
}

jsonlite::write_json(list(firth = firths, accuracy = accuracy, families = families),
                     "tests/recorded/hard_fits.json", digits = I(17), na = "null", pretty = TRUE)
