# Records sessions at R's console for tests/test_matches_r.py, and broom's frames for
# tests/test_reporting.py. From the top of the checkout:
#   LANG=en_US.UTF-8 Rscript tests/recorded/console.R
# Needs MASS, nnet, car, broom and jsonlite.
suppressMessages({library(MASS); library(nnet); library(splines); library(jsonlite)})
options(warn = -1, width = 80)

bundled <- function(name) {
  factors <- read_json("datasets/index.json", simplifyVector = TRUE)[[name]]$factors
  frame <- read.csv(sprintf("datasets/%s.csv", name), na.strings = c("", "NA"))
  frame[names(factors)] <- Map(function(x, f) factor(x, f$levels, ordered = f$ordered),
                               frame[names(factors)], factors)
  frame
}

# The output of a command as the console shows it, messages included.
output <- function(command) {
  show <- function(m) { cat(conditionMessage(m)); invokeRestart("muffleMessage") }
  paste(capture.output(withCallingHandlers(eval(str2lang(command), globalenv()), message = show)),
        collapse = "\n")
}

OLD <- "print(summary(fit), show.residuals = TRUE)"
USUAL <- c("summary(fit)", OLD, "fit", "coef(fit)", "coef(summary(fit))", "anova(fit)", "drop1(fit)")
sessions <- list()
session <- function(name, data, formula, family, commands = USUAL, ..., fitter = "glm", smaller = NULL) {
  given <- list(...)
  rest <- paste0(", ", names(given), " = ", given, collapse = "", recycle0 = TRUE)
  if (fitter == "glm") rest <- paste0(", family = ", family, rest)
  d <<- bundled(data)
  capture.output(fit <<- eval(str2lang(sprintf("%s(%s, data = d%s)", fitter, formula, rest)), globalenv()))
  if (!is.null(smaller)) small <<- update(fit, smaller)
  sessions[[name]] <<- list(
    data = data, formula = formula, fitter = fitter, arguments = given, smaller = smaller,
    family = if (fitter == "glm") fit$family[c("family", "link")],
    outputs = sapply(commands, output, simplify = FALSE))
}
invisible(suppressMessages(loadNamespace("car")))

session("lecture", "birthwt", "low ~ age + factor(race) + smoke", "binomial", smaller = ". ~ age", c(
  USUAL, "exp(coef(fit))", "round(coef(fit), 2)", "coef(fit)[2:3]", "vcov(fit)", "logLik(fit)",
  "confint(fit)", "confint(fit, level = 0.683)", 'confint(fit, "age")', 'confint(fit, c("age", "smoke"))',
  "confint.default(fit, level = 0.9)", "exp(confint(fit))", "exp(cbind(OR = coef(fit), confint(fit)))",
  "cbind(coef(fit), confint.default(fit))", "summary(fit, correlation = TRUE)",
  "print(summary(fit), digits = 3, show.residuals = TRUE)", "print(summary(fit), digits = 8)",
  "print(summary(fit), signif.stars = FALSE)", "print(fit, digits = 3)", "print(fit, digits = 7)",
  "anova(fit, test = FALSE)", 'anova(fit, test = "Rao")', 'anova(fit, test = "Cp")', 'anova(fit, test = "F")',
  'drop1(fit, test = "Chisq")', 'drop1(fit, test = "Rao")', "drop1(fit, ~ age)",
  'add1(fit, ~ . + lwt + ht, test = "Chisq")', "car::Anova(fit)", 'car::Anova(fit, test.statistic = "Wald")',
  'car::Anova(fit, test.statistic = "F")', "anova(small, fit)", 'anova(small, fit, test = "Rao")'))
session("null", "birthwt", "low ~ 1", "binomial", c(USUAL, "confint(fit)"))
session("empty", "Insurance", "Claims ~ 0 + offset(log(Holders/7))", "poisson", c(OLD, "fit"))
session("probit", "menarche", "cbind(Menarche, Total - Menarche) ~ poly(Age, 3)", 'binomial("probit")', c(USUAL, "confint(fit)"))
session("shares", "esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", "quasibinomial",
        c(USUAL, 'drop1(fit, test = "F")', 'drop1(fit, test = "Chisq")'))
session("noise", "dobson", "counts ~ factor(outcome) + factor(treatment)", "poisson")
session("saturated", "dobson", "counts ~ factor(outcome) * factor(treatment)", "poisson", c(OLD, "fit", "anova(fit)"))
session("rates", "Insurance", "Claims ~ District + Group + Age", "poisson", offset = "log(Holders)")
session("aliased", "quine", "Days ~ Sex + Lrn * Age", "quasipoisson", c(USUAL, "confint(fit)", "summary(fit, correlation = TRUE)"))
session("missing", "airquality", "Ozone ~ Wind + Solar.R", 'Gamma("log")', smaller = ". ~ Solar.R", c(USUAL, "anova(small, fit)"))
session("few_df", "clotting", "lot1 ~ log(u)", "Gamma", subset = "u > 10")
session("few_named_rows", "mtcars", "mpg ~ factor(hp) + wt + qsec + drat + disp + carb", "gaussian", c(OLD, "fit"))
session("tiny", "mtcars", "mpg ~ disp + I(disp^2)", "inverse.gaussian")
session("huge", "birthwt", "I(1000 * bwt) ~ lwt + I(lwt^2) + smoke", "gaussian")
session("near_perfect", "trees", "I(1e+06 * Girth + Height) ~ Girth + Volume", "gaussian")
session("quasi", "warpbreaks", "breaks ~ wool * tension", 'quasi("log")')
session("spaces", "birthwt", 'low ~ I(age > 25) + cut(lwt, c(0, 110, 140, 300), labels = c("to 110", "to 140", "over 140"))',
        "binomial", c(USUAL, "confint(fit)"))
session("wide", "birthwt", "low ~ ns(age, knots = c(20, 25), Boundary.knots = c(14, 45)):factor(smoke) + lwt",
        "binomial", c(USUAL, "confint(fit)", 'drop1(fit, test = "Chisq")'))
session("stars_alone", "birthwt", "low ~ pmin(lwt, 200, 210, 220, 230, 2400, 2500) + ht", "binomial")
session("anova_stars_alone", "birthwt", "bwt < 2500 ~ factor(race, levels = c(3, 1, 2)) + I(ptl > 0)", "binomial", "anova(fit)")
session("theta", "quine", "Days ~ Eth + Sex + Age", fitter = "glm.nb", smaller = ". ~ Eth",
        commands = c(USUAL, "anova(small, fit)"))
session("theta_wide", "quine", "Days ~ Eth + Sex + Age + Lrn + Eth:Age", fitter = "glm.nb", smaller = ". ~ 1",
        commands = "anova(small, fit)")
CLASSES <- c("summary(fit)", "summary(fit, Wald.ratios = TRUE)", "fit", "coef(fit)")
session("classes", "housing", "Sat ~ Infl + Type + Cont", weights = "Freq", fitter = "multinom", commands = CLASSES)
session("numbered_classes", "birthwt", "race ~ lwt + I(age > 25)", fitter = "multinom", commands = CLASSES)
session("two_classes", "birthwt", "low ~ age", fitter = "multinom", commands = CLASSES)

tidied <- function(fit, new) {
  added <- function(frame) as.list(head(frame[startsWith(names(frame), ".") & names(frame) != ".rownames"], 6))
  suppressMessages(list(
    tidy = as.list(broom::tidy(fit)),
    ratios = as.list(broom::tidy(fit, conf.int = TRUE, conf.level = 0.9, exponentiate = TRUE)),
    glance = as.list(broom::glance(fit)), augment = added(broom::augment(fit)),
    pearson = added(broom::augment(fit, type.predict = "response", type.residuals = "pearson", se_fit = TRUE)),
    new = added(broom::augment(fit, newdata = new, type.predict = "response", se_fit = TRUE))))
}
broom <- list(
  birthwt = tidied(glm(low ~ age + I(2 * age) + factor(race), binomial, bundled("birthwt")), bundled("birthwt")),
  airquality = tidied(glm(Ozone ~ Wind + Solar.R, Gamma("log"), bundled("airquality"), subset = Day > 2),
                      bundled("airquality")))

write_json(sessions, "tests/recorded/console.json", auto_unbox = TRUE, pretty = TRUE, null = "null")
write_json(broom, "tests/recorded/broom.json", auto_unbox = TRUE, digits = NA, na = "null")
