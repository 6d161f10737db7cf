# Records betareg's answers for examples/betareg.py. Run it from the project's root.
library(betareg)
library(sandwich)
gasoline <- read.csv("datasets/GasolineYield.csv", colClasses = c(batch = "factor"))
gasoline$batch <- factor(gasoline$batch, 1:10)
fit <- betareg(yield ~ batch + temp, gasoline)

# betareg's own errors use the expected information. The observed is the score's derivative.
score <- function(parameters) {
  moved <- fit
  moved$coefficients$mean[] <- head(parameters, -1)
  moved$coefficients$precision[] <- tail(parameters, 1)
  colSums(estfun(moved))
}
observed <- -sapply(seq_along(coef(fit)), function(j) {
  step <- replace(0 * coef(fit), j, 1e-4 * sqrt(vcov(fit)[j, j]))
  (score(coef(fit) + step) - score(coef(fit) - step)) / (2 * step[j])
})
bread <- solve(observed)

answers <- list(
  names = names(coef(fit)),
  estimates = coef(fit),
  expected_errors = sqrt(diag(vcov(fit))),
  observed_errors = sqrt(diag(bread)),
  robust_errors = sqrt(diag(bread %*% crossprod(estfun(fit)) %*% bread)),
  log_lik = c(logLik(fit)),
  aic = AIC(fit),
  bic = BIC(fit),
  fitted = fitted(fit),
  without_batch = c(logLik(update(fit, . ~ temp)))
)
jsonlite::write_json(answers, "tests/recorded/betareg.json", digits = NA, auto_unbox = TRUE)
