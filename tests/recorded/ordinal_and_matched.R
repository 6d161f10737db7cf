# Records ordinal and conditional logit fits. Run it from the project's root.
library(MASS)
library(survival)
shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
wine <- read.csv("datasets/wine.csv")
wine$rating <- factor(wine$rating, ordered = TRUE)
wine$w <- wine$judge %% 3

# MASS stops short of the maximum, so the numbers come from ordinal::clm, with the slopes first.
numbers <- function(fit) {
  order <- c(names(fit$beta), names(fit$alpha))
  list(estimates = unname(coef(fit)[order]), vcov = unname(vcov(fit)[order, order]), log_lik = fit$logLik)
}
links <- c(logistic = "logit", probit = "probit", cloglog = "cloglog", loglog = "loglog", cauchit = "cauchit")
by_link <- lapply(links, function(link) numbers(ordinal::clm(
  rating ~ temp + contact + offset(bottle / 10), data = wine, weights = w, link = link, gradTol = 1e-10
)))
plain <- polr(rating ~ temp + contact, wine, Hess = TRUE, control = list(reltol = 1e-15))
counts <- polr(Sat ~ Infl + Type + Cont, housing, weights = Freq, Hess = TRUE, control = list(reltol = 1e-15))

# The profile interval of the first cut point, straight from the likelihood.
x <- model.matrix(plain)[, -1]
y <- as.integer(wine$rating)
deviance_at <- function(first) optim(c(coef(plain), 0, 0, 0), function(p) {
  cuts <- c(-Inf, cumsum(c(first, exp(p[3:5]))), Inf)
  eta <- drop(x %*% p[1:2])
  -2 * sum(log(plogis(cuts[y + 1] - eta) - plogis(cuts[y] - eta)))
}, method = "BFGS", control = list(reltol = 1e-15))$value
excess <- function(first) deviance_at(first) - deviance(plain) - qchisq(0.95, 1)
first_cut <- sapply(c(-2, 2), function(reach) uniroot(excess, plain$zeta[[1]] + c(0, reach), tol = 1e-9)$root)

# Brant (1990, Biometrics 46, 1171), from a glm at each cut point.
births <- read.csv("datasets/birthwt.csv")
births$visits <- pmin(births$ftv, 3)
design <- model.matrix(~ age + lwt, births)
logits <- lapply(0:2, function(k) glm(visits > k ~ age + lwt, binomial, births, epsilon = 1e-14))
between <- function(j, k) {
  if (j > k) return(t(between(k, j)))
  weights <- fitted(logits[[k]]) * (1 - fitted(logits[[j]]))
  vcov(logits[[j]]) %*% crossprod(design, design * weights) %*% vcov(logits[[k]])
}
joint <- do.call(rbind, lapply(1:3, function(j) do.call(cbind, lapply(1:3, between, j = j))))
brant <- sapply(list(2:3, 2, 3), function(columns) {
  rows <- cbind(1, -diag(2)) %x% diag(3)[columns, , drop = FALSE]
  gaps <- rows %*% c(sapply(logits, coef))
  drop(t(gaps) %*% solve(rows %*% joint %*% t(rows), gaps))
})

infert <- read.csv("datasets/infert.csv")
matched <- function(formula, data) {
  fit <- eval(bquote(clogit(.(formula), data, eps = 1e-11, iter.max = 100)))
  list(
    formula = deparse1(formula), estimates = I(unname(coef(fit))), vcov = unname(vcov(fit)),
    print = shown(fit), summary = shown(summary(fit)),
    totals = unname(c(fit$loglik[2], BIC(fit), fit$score, fit$wald.test, summary(fit)$concordance))
  )
}
# With one case in a set, Breslow's likelihood is the exact one, and it has robust errors.
breslow <- function(by) clogit(case ~ spontaneous + induced + strata(stratum), infert,
  method = "breslow", cluster = infert[[by]], eps = 1e-11)

jsonlite::write_json(list(
  links = by_link, first_cut = first_cut, brant = brant, robust = unname(sandwich::sandwich(plain)),
  profile = unname(confint(ordinal::clm(rating ~ temp + contact, data = wine))),
  probs = unname(predict(plain, wine[c(1, 8), ], type = "probs")),
  latent = summary(emmeans::emmeans(plain, ~temp))[c("emmean", "SE")],
  counts = list(print = shown(counts), summary = shown(summary(counts)), totals = c(nobs(counts), df.residual(counts), BIC(counts))),
  matched = list(
    infert = list(
      matched(case ~ spontaneous + induced + strata(stratum), infert),
      matched(case ~ factor(spontaneous) + induced + offset(induced^2 / 5) + strata(pooled.stratum), infert)
    ),
    birthwt = list(matched(I(low == 0) ~ log(lwt) + age * ui + strata(race, smoke), births))
  ),
  by_set = vcov(breslow("stratum")), by_pool = vcov(breslow("pooled.stratum")),
  expected = unname(predict(breslow("stratum"), type = "expected")[1:10])
), "tests/recorded/ordinal_and_matched.json", digits = 10, auto_unbox = TRUE)
