# Records pscl's answers for zeroinfl and hurdle. Run it from the project's root.
library(pscl)
d <- read.csv("datasets/bioChemists.csv")
d$mar <- factor(d$mar, c("Single", "Married"))
new <- d[c(1, 400, 915), ]

cases <- list(
  shared = list(formula = "art ~ fem + ment"),
  negbin = list(formula = "art ~ mar + kid5 + log(ment + 1) | ment", dist = "negbin"),
  geometric = list(formula = "art ~ fem + ment | ment", dist = "geometric", link = "probit"),
  cloglog = list(formula = "art ~ fem * kid5 | mar + ment", link = "cloglog"),
  cauchit = list(formula = "art ~ phd | fem", link = "cauchit"),
  log = list(formula = "art ~ ment | fem", link = "log"),
  offset_term = list(formula = "art ~ ment + offset(log(phd))"),
  offset_argument = list(formula = "art ~ ment", offset = "log(phd)"),
  zero_offset = list(formula = "art ~ ment | fem + offset(phd/10)"),
  weights = list(formula = "art ~ fem + ment | ment", weights = "kid5")
)

answers <- function(fun, case) {
  code <- intersect(names(case), c("formula", "offset", "weights"))
  arguments <- modifyList(case, lapply(case[code], str2lang))
  fit <- suppressWarnings(do.call(fun, c(arguments, data = quote(d), reltol = 1e-15)))
  list(
    model = fun,
    arguments = case,
    names = names(coef(fit)),
    coefficients = coef(fit),
    errors = sqrt(diag(vcov(fit))),
    totals = c(logLik(fit), AIC(fit), BIC(fit), fit$df.residual),
    theta = if (identical(case$dist, "negbin")) unname(fit$theta),
    residuals = sapply(c("pearson", "response"), function(type) residuals(fit, type)[c(1, 400, 915)]),
    predictions = sapply(c("response", "count", "zero"), function(type) predict(fit, new, type)),
    prob = predict(fit, new, "prob")[, c(1:3, 20)],
    printed = capture.output(fit),
    summary = capture.output(summary(fit))
  )
}

recorded <- list()
for (fun in c("zeroinfl", "hurdle")) {
  for (name in names(cases)) recorded[[paste(fun, name)]] <- answers(fun, cases[[name]])
}
jsonlite::write_json(recorded, "tests/recorded/zeros.json", digits = I(10), auto_unbox = TRUE, null = "null")
