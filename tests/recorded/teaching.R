# Records teaching.json: Rscript tests/recorded/teaching.R, from the root of the project.
read <- function(name) read.csv(file.path("datasets", paste0(name, ".csv")))
birthwt <- read("birthwt")
fit <- glm(low ~ age + lwt, binomial, birthwt)
pearson <- residuals(fit, "pearson")
smooth <- lowess(predict(fit), pearson, iter = 0, delta = 0)
ends <- predict(fit, data.frame(age = c(14, 45), lwt = 121), se.fit = TRUE)
band <- outer(ends$se.fit, qnorm(c(0.5, 0.025, 0.975))) + ends$fit

hours <- read("study_hours")
far <- function(cdf) with(hours, sum(cdf((2 * A - 1) * (-10 + 5 * hours), log.p = TRUE)))
trees <- glm(Volume ~ log(Girth), Gamma("log"), read("trees"))

values <- list(
  predictors = predict(fit), pearson = pearson, leverage = hatvalues(fit),
  standardized_pearson = rstandard(fit, type = "pearson"), standardized = rstandard(fit),
  cook = cooks.distance(fit), smooth_x = smooth$x, smooth_y = smooth$y, band = c(band),
  far_logit = far(plogis), far_probit = far(pnorm),
  gamma_shape = MASS::gamma.shape(trees, eps.max = 1e-10, it.lim = 100)$alpha,
  wilson = c(prop.test(59, 189, correct = FALSE)$conf.int)
)
lines <- vapply(names(values), function(name) {
  sprintf('"%s": [%s]', name, paste(sprintf("%.12g", values[[name]]), collapse = ", "))
}, "")
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/recorded/teaching.json")
