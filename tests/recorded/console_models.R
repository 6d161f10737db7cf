# Records what R prints for the models beyond glm, and for predict and coeftest, for
# tests/testing/test_matches_r_models.py. Every function runs at its default settings.
# From the top of the checkout:
#   LANG=en_US.UTF-8 Rscript tests/recorded/console_models.R
suppressMessages({
  library(MASS); library(nnet); library(pscl); library(survival); library(fixest); library(statmod)
  library(lmtest); library(sandwich); library(jsonlite); invisible(loadNamespace("car"))
})
options(warn = -1, width = 80)

bundled <- function(name) {
  factors <- read_json("datasets/index.json", simplifyVector = TRUE)[[name]]$factors
  frame <- read.csv(sprintf("datasets/%s.csv", name), na.strings = c("", "NA"))
  frame[names(factors)] <- Map(function(x, f) factor(x, f$levels, ordered = f$ordered),
                               frame[names(factors)], factors)
  frame
}
output <- function(command) {
  paste(capture.output(suppressMessages(eval(str2lang(command), globalenv()))), collapse = "\n")
}

# `arguments` is R code, and the test has the same in Python.
sessions <- list()
d <- fit <- small <- NULL
session <- function(name, fitter, formula, data, commands, arguments = "", smaller = NULL) {
  d <<- bundled(data)
  fitted_to <- function(formula) {
    call <- str2lang(sprintf("%s(%s, data = d%s)", fitter, formula, arguments))
    capture.output(result <- suppressMessages(eval(call, globalenv())))
    result
  }
  fit <<- fitted_to(formula)
  if (!is.null(smaller)) small <<- fitted_to(smaller)
  sessions[[name]] <<- list(fitter = fitter, formula = formula, data = data, smaller = smaller,
                            outputs = sapply(commands, output, simplify = FALSE))
}
USUAL <- c("fit", "summary(fit)", "coef(fit)", "vcov(fit)", "confint(fit)", "logLik(fit)")
PAIR <- "anova(small, fit)"

session("glm", "glm", "low ~ age + factor(race) + smoke", "birthwt", arguments = ", family = binomial", c(
  "head(predict(fit))", "head(fitted(fit), 12)", 'predict(fit, type = "response")[c(3, 50)]',
  'predict(fit, d[5:7, ], type = "resp", se.fit = TRUE)', 'predict(fit, head(d, 2), type = "terms")',
  'predict(fit, newdata = data.frame(age = seq(20, 40, by = 10), race = 1, smoke = c(0, 1, 1)))',
  "coeftest(fit)", "coeftest(fit, vcovHC)", 'coeftest(fit, vcov = vcovHC(fit, type = "HC1"))',
  "lmtest::coeftest(fit, vcov. = sandwich)", "coeftest(fit, vcovCL(fit, cluster = d$ftv))",
  'coeftest(fit, vcov = vcovCL, cluster = ~ftv, type = "HC1")', "vcovCL(fit, ~ftv)",
  "coefci(fit, vcov = vcovHC)", "car::Anova(fit, type = 3)",
  'car::Anova(fit, type = 3, test.statistic = "Wald")'))
session("tweedie", "glm", "incidents ~ type + log(service + 1)", "ships",
        arguments = ", family = tweedie(var.power = 1.5, link.power = 0)",
        c(setdiff(USUAL, "logLik(fit)"), "anova(fit)", 'drop1(fit, test = "F")', "car::Anova(fit)"))
session("multinom", "multinom", "Sat ~ Infl + Cont", "housing", arguments = ", weights = Freq",
        smaller = "Sat ~ Infl", c("vcov(fit)", "confint(fit)", "logLik(fit)", PAIR,
                                  "car::Anova(fit)",
                                  'predict(fit, d[c(1, 40), ], "probs")', "predict(fit)"))
session("lm", "lm", "mpg ~ wt + factor(cyl) + hp", "mtcars", smaller = "mpg ~ wt", c(
  USUAL, PAIR, "anova(fit)", "drop1(fit)", 'drop1(fit, test = "F")', 'add1(fit, ~ . + qsec, test = "F")',
  "car::Anova(fit)", "car::Anova(fit, type = 3)", "print(summary(fit), digits = 7)",
  "coef(summary(fit))", "coeftest(fit, vcovCL(fit, ~carb))", "coeftest(fit, vcovHC)", "predict(fit)",
  'predict(fit, d[1:3, ], interval = "prediction", level = 0.9)',
  'predict(fit, d[1:3, ], se.fit = TRUE, interval = "confidence")'))
session("lm_missing", "lm", "Ozone ~ Wind + I(2 * Wind) + Solar.R", "airquality",
        arguments = ", weights = Temp", c(USUAL, "anova(fit)", "head(fitted(fit))"))
session("lm_few", "lm", "lot1 ~ log(u) + u + I(u^2)", "clotting", c("summary(fit)"))
session("polr", "polr", "Sat ~ Infl + Type + Cont", "housing", arguments = ", weights = Freq, Hess = TRUE",
        smaller = "Sat ~ Infl", c(
  USUAL, PAIR, 'drop1(fit, test = "Chisq")', "car::Anova(fit)", "coef(summary(fit))", "coeftest(fit)",
  "exp(coef(fit))", "fit$zeta",
  "predict(fit, d[c(1, 9, 70), ])", 'predict(fit, d[1, ], type = "probs")', "head(fitted(fit))"))
session("polr_probit", "polr", "rating ~ temp + contact", "wine",
        arguments = ', method = "probit", Hess = TRUE', USUAL)
session("polr_short", "polr", "Sat ~ 1", "housing", arguments = ", weights = Freq", "fit")
session("zeroinfl", "zeroinfl", "art ~ fem + kid5 + ment | ment", "bioChemists", arguments = ', dist = "negbin"',
        c(USUAL, 'predict(fit, head(d), type = "zero")', "head(predict(fit))"))
session("zeroinfl_poisson", "zeroinfl", "art ~ fem + ment", "bioChemists",
        c(USUAL, 'drop1(fit, test = "Chisq")', "coeftest(fit, sandwich)"))
session("hurdle", "hurdle", "art ~ fem + ment | kid5 + ment", "bioChemists", arguments = ', dist = "negbin"',
        c(USUAL, "coef(summary(fit))", 'head(predict(fit, type = "prob"), 2)'))
session("clogit", "clogit", "case ~ spontaneous + induced + strata(stratum)", "infert",
        smaller = "case ~ spontaneous + strata(stratum)",
        c(USUAL, PAIR, "anova(fit)", 'drop1(fit, test = "Chisq")', "car::Anova(fit)", "coef(summary(fit))"))
session("clogit_constant", "clogit", "case ~ induced + age + strata(stratum)", "infert", "summary(fit)")
session("feols", "feols", "invest ~ value + capital | firm + year", "Grunfeld",
        c(USUAL, "summary(fit, cluster = ~firm)", 'summary(fit, vcov = "hetero")', "coeftable(fit)",
          "se(fit)", "confint.default(fit)", "summary(fit, cluster = ~firm + year)"))
session("fepois", "fepois", "art ~ ment + phd | kid5 + fem^mar", "bioChemists", USUAL)
session("feglm", "feglm", "low ~ age + lwt | race", "birthwt", arguments = ", family = binomial",
        c(USUAL, "summary(fit, cluster = ~ftv)"))

write_json(sessions, "tests/recorded/console_models.json", auto_unbox = TRUE, pretty = TRUE, null = "null")
