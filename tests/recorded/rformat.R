# Records what R prints for random numbers, tables and calls, for tests/test_rformat.py:
#   LANG=en_US.UTF-8 Rscript tests/recorded/rformat.R [CASES_OF_EACH_KIND] [OUTPUT] [SEED]
# Numbers are written in hexadecimal, so that Python reads the same doubles.
args <- commandArgs(TRUE)
args <- replace(c("20", "tests/recorded/rformat.jsonl", "1"), seq_along(args), args)
options(width = 80, warn = -1)
set.seed(as.integer(args[3]))

pick <- function(x, n = 1) x[sample.int(length(x), n, replace = TRUE)]
shown <- function(expr) paste(capture.output(expr), collapse = "\n")
hex <- function(x) I(ifelse(is.na(x), "nan", sprintf("%a", as.numeric(x))))
by_row <- function(m, f) lapply(seq_len(nrow(m)), function(i) f(unname(m[i, ])))
sprinkle <- function(x, values, rate = 0.25) {
  if (runif(1) < rate) replace(x, runif(length(x)) < 0.3, pick(values)) else x
}

numbers <- function(n, special = c(0, NA, Inf, -Inf)) {
  centre <- pick(c(0, 0, 0, 0, 1, 2, -2, 4, -4, 7, -9, 14, 100, -100))
  x <- rnorm(n) * 10^(centre + rnorm(n) * pick(c(0, 0.5, 1, 2, 5)))
  x <- switch(pick(1:8), signif(x, pick(1:6, n)), round(x, pick(0:4)), abs(x),
              sign(x) * 10^round(log10(abs(x))) * (1 - runif(n) * 10^-pick(2:8)), x, x, x, x)
  sprinkle(sprinkle(x, special), special, 0.1)
}
p_values <- function(n) {
  p <- runif(n)^pick(c(0.3, 1, 1, 3, 10, 40, 300), pick(c(1, n)))
  sprinkle(p, c(0, 1, 0.001, 0.01, 0.05, 0.1, 1e-4, 0.00099996, 1e-300))
}
labels <- function(n) {
  parts <- c("age", "x1", "(Intercept)", "factor(race)2", "poly(lwt, 2)1", "<none>", "- ht")
  if (runif(1) < 0.2) parts <- c(parts, "年齢", "größe", "e\u0301", "a\\b", "a\nb", "\t", '"q"', "😀")
  longest <- pick(c(1, 1, 2, 4, 8))
  replicate(n, paste(pick(parts, pick(1:longest)), collapse = ":"))
}
expression_text <- function(depth) {
  if (depth == 0) return(pick(c("age", "x1", "smoke", "`a + b, c`", '"u, (v"', "größe", "2", "1e-04")))
  inner <- function() expression_text(pick(0:(depth - 1)))
  operators <- c(rep("+", 9), "-", "*", "*", ":", "/", "^", "%in%", "%%", "%/%", "&", "|")
  chain <- function(n) paste(inner(), paste(pick(operators, n), replicate(n, inner()), collapse = " "))
  switch(pick(c(1, 1, 1, 2:6)), chain(pick(1:7)), sprintf("(%s)", chain(2)),
         sprintf("f(%s, k = %s)", inner(), inner()), sprintf("I(%s %s %s)", inner(), pick(c(">", "==", "<=")), inner()),
         sprintf("(%s%s)", pick(c("-", "!")), inner()), sprintf("-x[%s, 1]", inner()))
}
one_line <- function(call) paste(sub("^ +", "", deparse(call, 500)), collapse = "")

ANOVA_COLUMNS <- list(
  c("Df", "Deviance", "Resid. Df", "Resid. Dev"), c("Df", "Deviance", "AIC"),
  c("Df", "Deviance", "Resid. Df", "Resid. Dev", "Pr(>Chi)"),
  c("Df", "Deviance", "Resid. Df", "Resid. Dev", "F", "Pr(>F)"),
  c("Df", "Deviance", "Resid. Df", "Resid. Dev", "Rao", "Pr(>Chi)"),
  c("Resid. Df", "Resid. Dev", "Df", "Deviance", "Cp"),
  c("Df", "Deviance", "AIC", "LRT", "Pr(>Chi)"), c("Df", "Deviance", "AIC", "F value", "Pr(>F)"),
  c("Df", "Deviance", "AIC", "Rao score", "Pr(>Chi)"), c("Df", "Deviance", "scaled dev.", "Pr(>Chi)"),
  c("Df", "Deviance", "scaled Rao sc.", "Pr(>Chi)"), c("LR Chisq", "Df", "Pr(>Chisq)"),
  c("Sum Sq", "Df", "F values", "Pr(>F)"), c("Res.Df", "Df", "Chisq", "Pr(>Chisq)"),
  c("Res.Df", "RSS", "Df", "Sum of Sq", "F", "Pr(>F)"), c("Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"))

# Each returns the arguments of the Python function of its name, and R's answer.
case <- function(expected, ...) list(arguments = list(...), expected = expected)
table_case <- function(expected, m, ...) {
  case(expected, row_names = I(rownames(m)), column_names = I(colnames(m)), values = by_row(m, hex), ...)
}
KINDS <- list(
  as_character = function() { x <- numbers(1, c(0, Inf, 1e5, 1e15, 123456)); case(deparse(x), x = c(hex(x)[[1]])) },
  format_numbers = function() {
    x <- numbers(pick(1:6)); digits <- pick(1:10); nsmall <- pick(c(0, 0, 2))
    case(I(format(x, digits = digits, nsmall = nsmall)), values = hex(x), digits = digits, nsmall = nsmall)
  },
  format_p_values = function() {
    p <- sprinkle(p_values(pick(1:6)), NA); digits <- pick(1:7)
    case(I(format.pval(p, digits)), values = hex(p), digits = digits)
  },
  signif = function() { x <- numbers(1); digits <- pick(1:7); case(hex(signif(x, digits))[[1]], x = hex(x)[[1]], digits = digits) },
  round_to = function() { x <- numbers(4); d <- pick(0:8); case(hex(round(x, d)), values = hex(x), decimals = d) },
  zap_small = function() { x <- numbers(4); d <- pick(3:7); case(hex(zapsmall(x, d)), values = hex(x), digits = d) },
  named_vector = function() {
    x <- format(numbers(pick(1:9)), digits = 4); names(x) <- labels(length(x)); gap <- pick(1:2)
    case(shown(print(x, quote = FALSE, print.gap = gap)), names = I(names(x)), cells = I(unname(x)), gap = gap)
  },
  matrix = function() {
    n <- pick(1:3); k <- pick(1:6); gap <- pick(1:2); right <- pick(c(TRUE, FALSE))
    m <- matrix(pick(c("", "1.5", "NA", "größe", "a longer cell"), n * k), n, dimnames = list(labels(n), labels(k)))
    case(shown(print(m, quote = FALSE, right = right, print.gap = gap)), row_names = I(rownames(m)),
         column_names = I(colnames(m)), cells = by_row(m, I), gap = gap, right = right)
  },
  numeric_matrix = function() {
    n <- pick(1:3); k <- pick(1:6); digits <- pick(3:7)
    m <- matrix(replicate(k, numbers(n)), n, dimnames = list(labels(n), labels(k)))
    table_case(shown(print(m, digits = digits)), m, digits = digits)
  },
  coefficient_table = function() {
    n <- pick(1:5); digits <- pick(c(3, 4, 4, 4, 5, 7))
    b <- numbers(n, 0); se <- if (runif(1) < 0.7) abs(b) * exp(rnorm(n, -1, 1.5)) else abs(numbers(n, c(0, NaN, Inf)))
    if (runif(1) < 0.05) se[] <- NaN
    m <- cbind(b, se, b / se, 2 * pnorm(-abs(b / se)))
    dimnames(m) <- list(labels(n), c("Estimate", "Std. Error", "z value", "Pr(>|z|)"))
    aliased <- sprinkle(logical(n), TRUE); m[aliased, ] <- NA
    table_case(shown(printCoefmat(m, digits = digits)), m, digits = digits, aliased = I(aliased))
  },
  anova_table = function() {
    n <- pick(1:5); digits <- pick(c(5, 5, 5, 4, 7)); columns <- pick(ANOVA_COLUMNS)[[1]]
    column <- function(name) {
      x <- if (grepl("Df$", name)) pick(c(0:3, 188, -1, 1e5), n) else if (grepl("^Pr", name)) p_values(n) else numbers(n)
      if (runif(1) < 0.5) replace(x, 1, NA) else x
    }
    m <- matrix(sapply(columns, column), n, dimnames = list(make.unique(labels(n)), columns))
    table <- structure(as.data.frame(m), class = c("anova", "data.frame"))
    table_case(shown(print(table, digits = digits)), m, digits = digits)
  },
  wrap_call = function() {
    call <- str2lang(sprintf("glm(formula = y ~ %s, family = binomial(link = \"probit\"), data = d, subset = %s)",
                             expression_text(pick(1:3)), expression_text(pick(0:2))))
    case(paste(deparse(call), collapse = "\n"), text = one_line(call))
  },
  wrap_formula = function() {
    formula <- as.formula(call("~", quote(y), str2lang(paste(replicate(4, expression_text(pick(0:2))), collapse = " + "))))
    case(paste(deparse(formula), collapse = "\n"), text = one_line(formula))
  })

line <- function(kind) jsonlite::toJSON(c(list(kind = kind), KINDS[[kind]]()), auto_unbox = TRUE)
writeLines(vapply(rep(names(KINDS), each = as.integer(args[1])), line, ""), args[2])
