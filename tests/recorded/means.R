# Records what emmeans, car and MASS answer, for tests/margins/test_marginal_means.py:
#   LANG=en_US.UTF-8 Rscript tests/recorded/means.R
for (package in c("MASS", "nnet", "pscl", "emmeans")) library(package, character.only = TRUE)
index <- jsonlite::fromJSON("datasets/index.json", simplifyVector = FALSE)
set.seed(1)

load_data <- function(name) {
  d <- read.csv(file.path("datasets", paste0(name, ".csv")), check.names = FALSE)
  for (column in names(index[[name]]$factors)) {
    about <- index[[name]]$factors[[column]]
    d[[column]] <- factor(d[[column]], unlist(about$levels), ordered = isTRUE(about$ordered))
  }
  d
}
run <- function(code) suppressMessages(eval(str2lang(code), globalenv()))
polish <- c(lm = "", glm = ", control = glm.control(1e-14, 100)", glm.nb = ", control = glm.control(1e-12, 100)",
            polr = ", Hess = TRUE, control = list(reltol = 1e-15)", multinom = ", trace = FALSE, reltol = 1e-15, maxit = 1000",
            zeroinfl = ", reltol = 1e-15", hurdle = ", reltol = 1e-15")
model <- function(data, fun, formula, ...) list(data = data, fun = fun, formula = formula, arguments = list(...))
fit_model <- function(m) {
  d <<- load_data(m$data)
  given <- paste0(sprintf(", %s = %s", names(m$arguments), unlist(m$arguments)), collapse = "")
  fit <<- run(sprintf("%s(%s, data = d%s%s)", m$fun, m$formula, given, polish[[m$fun]]))
}
last_five <- function(x) unname(data.matrix(as.data.frame(x)[tail(setdiff(names(x), "null"), 5)]))

means <- function(m, specs, ..., method = "pairwise", adjust = NULL) {
  fit_model(m)
  options <- list(...)
  given <- options
  if (!is.null(given$vcov)) given <- c(given[names(given) != "vcov"], list(vcov. = sandwich::vcovHC(fit, given$vcov)))
  grid <- suppressMessages(do.call(if (is.null(options$var)) emmeans else emtrends, c(list(fit, as.formula(specs)), given)))
  compared <- if (is.null(adjust)) contrast(grid, method) else contrast(grid, method, adjust = adjust)
  tests <- suppressMessages(summary(compared))
  list(model = m, specs = specs, options = options, method = method, adjust = adjust, means = last_five(summary(grid)),
       labels = I(as.character(tests$contrast)), tests = last_five(tests), intervals = last_five(suppressMessages(confint(compared))))
}

weight <- model("birthwt", "lm", "bwt ~ factor(race) * smoke + poly(age, 2) * ui + cut(lwt, c(0, 110, 140, 300)) + I(ftv > 1)")
low <- model("birthwt", "glm", "low ~ factor(race) + smoke * ht + log(lwt)", family = "binomial", weights = "ftv + 1")
visits <- model("birthwt", "glm", "ftv ~ smoke + ui", family = "poisson", offset = "log(age)")
of <- function(response, fun = "lm", ...) model("birthwt", fun, paste(response, "~ factor(race) + smoke + age"), ...)
articles <- function(fun) model("bioChemists", fun, "art ~ factor(kid5) + fem + ment | mar")
wine <- model("wine", "polr", "rating ~ temp + contact")
adjustments <- c("tukey", "sidak", "bonferroni", "holm", "fdr", "mvt", "none")
cases <- c(
  lapply(adjustments, function(adjust) means(weight, "~ race * smoke | ui", adjust = adjust)),
  lapply(c("revpairwise", "consec", "poly", "eff"), function(method) means(low, "~ race | smoke", type = "response", method = method)),
  lapply(c("sqrt(bwt)", "log10(bwt)", "log(bwt + 500)", "log1p(ftv)"), function(y) means(of(y), "~ race", type = "response")),
  lapply(c("gaussian", "Gamma", "inverse.gaussian", "quasipoisson"), function(f) means(of("bwt", "glm", family = f), "~ race", type = "response")),
  list(
    means(weight, "~ race", method = "trt.vs.ctrl", adjust = "mvt"),
    means(weight, "~ race", method = "consec", adjust = "tukey"),
    means(weight, "~ age", at = list(age = c(-1, 20.5, 30)), vcov = "HC3"),
    means(weight, "~ ui | age", var = "age", at = list(age = c(20, 30))),
    means(low, "~ race", weights = "proportional"),
    means(low, "~ race", weights = "proportional", at = list(race = c(1, 3), lwt = c(100, 150))),
    means(low, "~ race", type = "response", method = list(first = c(1, -0.5, -0.5))),
    means(low, "~ race", type = "response", method = list(first = c(1, -1, 0), sum = c(1, 1, 1))),
    means(visits, "~ smoke", type = "response"),
    means(visits, "~ smoke", type = "response", offset = 0),
    means(of("ftv", "glm.nb"), "~ smoke", type = "response"),
    means(model("birthwt", "lm", "bwt ~ factor(ptl) * smoke"), "~ ptl"),
    means(model("birthwt", "glm", "cbind(ftv, 6 + ptl - ftv) ~ factor(race) + smoke", family = "binomial"), "~ smoke", weights = "proportional"),
    means(wine, "~ temp * contact"),
    means(wine, "~ temp | rating", mode = "prob"),
    means(model("housing", "multinom", "Sat ~ Infl + Type + Cont", weights = "Freq"), "~ Sat | Infl", weights = "proportional"),
    means(articles("zeroinfl"), "~ kid5"),
    means(articles("zeroinfl"), "~ kid5", mode = "count"),
    means(articles("hurdle"), "~ kid5", var = "ment")))

fit_model(of("low", "glm", family = "binomial('cloglog')"))
expressions <- c("exp(smoke - 2 * age)", "smoke / age^2", "sqrt(smoke)^-age", "log(smoke) * pnorm(age)", "sin(age) / cos(smoke) - atan(age)")
delta <- lapply(setNames(nm = expressions), function(text) unname(unlist(car::deltaMethod(fit, text))))
doses <- dose.p(fit, c("(Intercept)", "age"), c(0.1, 0.3))
range <- expand.grid(t = c(0.3, 1, 2.5, 4), means = c(3, 6, 25), df = c(5, 40, 1e6))
range$p <- ptukey(sqrt(2) * range$t, range$means, ifelse(range$df == 1e6, Inf, range$df), lower.tail = FALSE)
jsonlite::write_json(list(means = cases, delta = delta, doses = unname(cbind(c(doses), attr(doses, "SE"))), range = unname(as.matrix(range))),
                     "tests/recorded/means.json", digits = I(10), auto_unbox = TRUE, null = "null", na = "null")
