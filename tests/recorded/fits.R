# Records R's answers for tests/test_fits.py and tests/test_inference.py.
# From the top of the checkout:  LANG=en_US.UTF-8 Rscript tests/recorded/fits.R
# Needs MASS, car, sandwich, pROC and jsonlite.
suppressMessages({library(MASS); library(splines); library(sandwich); library(jsonlite)})
options(warn = -1, width = 80)

bundled <- function(name) {
  frame <- read.csv(file.path("datasets", paste0(name, ".csv")), na.strings = c("", "NA"))
  factors <- read_json("datasets/index.json", simplifyVector = TRUE)[[name]]$factors
  for (column in names(factors))
    frame[[column]] <- factor(frame[[column]], factors[[column]]$levels, ordered = factors[[column]]$ordered)
  frame
}
printed <- function(expression) paste(capture.output(expression), collapse = "\n")
attempt <- function(expression) tryCatch(suppressMessages(expression), error = function(e) NULL)

answers <- function(fit, d, wider) {
  some <- c(1, 3, 5)
  new <- d[as.integer(names(na.omit(fitted(fit)))[some]), ]
  complete <- function(values) na.omit(as.matrix(values))[some, ]
  list(
    names = I(names(coef(fit))), coefficients = I(coef(fit)), vcov = vcov(fit),
    totals = c(deviance(fit), fit$null.deviance, AIC(fit), BIC(fit), summary(fit)$dispersion),
    counts = c(fit$df.residual, fit$df.null, fit$rank, fit$iter, nobs(fit)),
    summary = printed(print(summary(fit), show.residuals = TRUE)), printed = printed(print(fit)),
    residuals = complete(sapply(c("deviance", "pearson", "working", "response"), residuals, object = fit)),
    new_rows = as.integer(rownames(new)) - 1,
    predicted = do.call(cbind, predict(fit, new, type = "response", se.fit = TRUE)[1:2]),
    terms = predict(fit, new, type = "terms"),
    profile = attempt(confint(fit, level = 0.9)),
    anova = printed(print(anova(fit, test = "Chisq"))), anova_f = printed(print(anova(fit, test = "F"))),
    anova_rao = attempt(printed(print(anova(fit, test = "Rao")))),
    type_two = attempt(printed(print(car::Anova(fit)))),
    type_two_f = attempt(printed(print(car::Anova(fit, test.statistic = "F")))),
    type_two_wald = attempt(printed(print(car::Anova(fit, test.statistic = "Wald")))),
    drop1 = printed(print(drop1(fit, test = "Chisq"))), drop1_f = printed(print(drop1(fit, test = "F"))),
    add1 = printed(print(add1(fit, as.formula(wider), test = "Chisq"))),
    nested = printed(print(anova(fit, update(fit, wider), test = "Rao"))),
    step = attempt(printed(invisible(step(fit, as.formula(wider))))),
    influence = complete(cbind(hatvalues(fit), rstandard(fit), rstudent(fit), cooks.distance(fit),
                               dffits(fit), covratio(fit), dfbetas(fit))),
    robust = sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) sqrt(diag(vcovHC(fit, type)))),
    vif = attempt(I(as.matrix(car::vif(fit))[, 1])))
}

models <- list()
model <- function(name, data, formula, family, wider, ...) {
  given <- list(...)
  rest <- paste0(", ", names(given), " = ", given, collapse = "", recycle0 = TRUE)
  d <<- bundled(data)
  fit <- eval(str2lang(sprintf("glm(%s, %s, d%s)", formula, family, rest)), globalenv())
  models[[name]] <<- c(list(data = data, formula = formula, family = family(fit)$family,
                            link = family(fit)$link, arguments = given, wider = wider),
                       Filter(Negate(is.null), answers(fit, d, wider)))
}

model("logit", "birthwt", "low ~ age + lwt + factor(race) * smoke + ht + ui + ftv", "binomial", "~ . + ptl + age:ftv")
model("probit", "birthwt", "low ~ poly(lwt, 2) + ns(age, 2) + smoke", 'binomial(link = "probit")', "~ . + ht + ui")
model("cloglog", "menarche", "cbind(Menarche, Total - Menarche) ~ log(Age)", 'binomial(link = "cloglog")', "~ . + Age")
model("cauchit", "infert", "case ~ spontaneous + induced", 'binomial(link = "cauchit")', "~ . + parity", subset = "age > 24")
model("weighted_counts", "esoph", "cbind(ncases, ncontrols) ~ agegp + tobgp", 'binomial(link = "probit")', "~ . + alcgp", weights = "as.numeric(alcgp)")
model("shares", "esoph", "ncases/(ncases + ncontrols) ~ alcgp + as.numeric(agegp)", "quasibinomial", "~ . + tobgp", weights = "ncases + ncontrols")
model("rates", "Insurance", "Claims ~ District + Age + offset(log(Holders))", "poisson", "~ . + Group")
model("offset_argument", "ships", "incidents ~ type + factor(period)", "quasipoisson", "~ . + factor(year)", offset = "log(service)", subset = "service > 0")
model("root", "warpbreaks", "breaks ~ tension + wool", 'poisson(link = "sqrt")', "~ . + tension:wool")
model("no_intercept", "warpbreaks", "breaks ~ 0 + tension + wool", "poisson", "~ . + tension:wool")
model("aliased", "quine", "Days ~ Sex + Lrn * Age", "quasipoisson", "~ . + Eth")
model("gamma", "trees", "Volume ~ log(Girth)", "Gamma", "~ . + Height", weights = "Height/80")
model("missing", "airquality", "Ozone ~ Wind + Temp", 'Gamma(link = "log")', "~ . + Month")
model("inverse_gaussian", "mtcars", "mpg ~ wt + factor(cyl)", "inverse.gaussian", "~ . + hp")
model("linear", "anorexia", "Postwt ~ Treat + Prewt", "gaussian", "~ .^2")
model("log_normal", "iris", "Petal.Width ~ Species + Petal.Length", 'gaussian(link = "log")', "~ . + Sepal.Width")
model("few_rows", "clotting", "lot1 ~ log(u)", 'Gamma(link = "log")', "~ . + u", subset = "u > 10")

d <- bundled("birthwt")
fit <- glm(low ~ age * lwt + factor(race) + smoke + ht + ui, binomial, d)
hypothesis <- car::linearHypothesis(fit, c("2*smoke - ui = 0.5", "factor(race)2 = factor(race)3"))
shifted <- function(by) mean(predict(fit, transform(d, age = age + by), type = "response"))
groups <- cut(fitted(fit), quantile(fitted(fit), 0:8 / 8), include.lowest = TRUE)
birthwt <- list(
  hypothesis = printed(print(hypothesis)),
  clustered = vcovCL(fit, d$ftv), clustered_hc1 = vcovCL(fit, d$ftv, type = "HC1"),
  auc = as.numeric(suppressMessages(pROC::auc(d$low, fitted(fit)))),
  observed = as.vector(tapply(d$low, groups, sum)), expected = as.vector(tapply(fitted(fit), groups, sum)),
  sizes = as.vector(table(groups)), effect = shifted(5) - shifted(0),
  example = printed(source("examples/birthwt.R", print.eval = TRUE)))

write_json(list(r = R.version.string, models = models, birthwt = birthwt), "tests/recorded/fits.json",
           auto_unbox = TRUE, digits = I(11), na = "null")
