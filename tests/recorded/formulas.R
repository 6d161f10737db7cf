# Records R's design matrices and predictions for tests/test_formulas.py. In this folder:
#   LANG=en_US.UTF-8 Rscript formulas.R [OUT_FOLDER RANDOM_FORMULAS SEED]
suppressMessages({library(splines); library(jsonlite)})
options(warn = -1)
logit <- boot::logit; invlogit <- boot::inv.logit
args <- c(commandArgs(TRUE), ".", 120, 1)
out <- args[1]
set.seed(as.integer(args[3]))

rows <- function(n, wider) {
  u <- function(low, high) round(runif(n, low / wider, high * wider), 3)
  pick <- function(values) sample(rep_len(values, n))
  grades <- c("lo", "mid", "hi", "top")
  d <- data.frame(
    y = u(1, 4), x = u(.5, 6), z = u(1, 2), w = u(-2, 2), k = pick(1:5), half = pick(c(1, 1.5, 2)),
    a = pick(c(TRUE, FALSE)), b = pick(c(TRUE, FALSE)), text = pick(c("m", "d", "t")),
    f = factor(pick(c("a", "b", "c")), c("b", "a", "c")), g = factor(pick(c("u", "v"))),
    o = ordered(pick(grades), grades), unused = factor(pick(c("b", "c")), c("a", "b", "c", "d")),
    mixed = pick(c("apple", "Banana", "cherry", "Apple", "_x", "10", "9", "b a", "<5", "\u00e9clair")),
    day = as.Date("2020-01-01") + pick(seq(0, by = 17, length.out = 10)),
    month = as.Date(pick(c("2019-12-01", "2020-01-01"))), `my var` = u(.5, 2), check.names = FALSE)
  d$tie <- pmax(d$w, 0); d$xna <- replace(d$x, 2, NA); d$fna <- replace(d$f, 5, NA); d$kna <- replace(d$k, 7, NA)
  d
}
d <- rows(90, 1)
new <- rows(10, 1.3)
write.csv(rbind(d, new), file.path(out, "formulas.csv"), row.names = FALSE, na = "")

random_side <- function(depth) {
  if (depth == 0 || runif(1) < .15) return(sample(c(
    "x", "z", "f", "g", "a", "b", "o", "text", "poly(w, 2)", "ns(z, 2)", "log(xna)", "C(g, sum)", "unused",
    "I(k > 2)", "offset(w)", "1", "0"), 1, prob = rep(c(1, .15), c(14, 3))))
  op <- sample(c(rep("+", 4), "*", "*", ":", ":", "/", "-", "%in%", "^"), 1)
  if (op == "^") return(sprintf("(%s + %s)^%d", random_side(depth - 1), random_side(0), sample(2:3, 1)))
  maybe <- function(s) if (runif(1) < .5) sprintf("(%s)", s) else s
  paste(maybe(random_side(depth - 1)), op, maybe(random_side(depth - 1)))
}
random <- replicate(as.integer(args[2]), paste0(random_side(sample(2:3, 1)), sample(c("", "", " - 1"), 1)))
dots <- c(".", ".^2", ". - x", ". + I(x^2)", "(. - f)*f", ".:a", "f/.", "0 + .")

attempt <- function(value) tryCatch(value, error = function(e) NULL)
record <- function(side, contrasts = NULL) {
  columns <- if (side %in% dots) c("y", "x", "f", "a", "my var") else names(d)
  formula <- as.formula(paste("y ~", side))
  fit <- attempt(glm(formula, data = d[columns], x = TRUE, contrasts = contrasts))
  if (is.null(fit) || ncol(fit$x) > 40) return(NULL)
  x <- model.matrix(fit)
  # Each column is recorded as one sum, with a different weight on every row.
  case <- list(formula = paste("y ~", side), columns = if (side %in% dots) columns,
               contrasts = contrasts, names = I(as.character(colnames(x))),
               sums = I(unname(colSums(x * sin(as.integer(rownames(x)))))),
               predicted = attempt(I(unname(predict(fit, new)))))
  toJSON(Filter(Negate(is.null), case), auto_unbox = TRUE, digits = I(11), na = "null")
}
sides <- unique(c(readLines("formulas.txt"), dots, random))
codings <- list("contr.sum", "contr.helmert", "contr.poly", "contr.SAS", "contr.treatment", c(1, 0, 0, -1),
                cbind(c(1, -1, 0, 0)), cbind(c(1, -1, 0, 0), c(0, 1, 2, 4)), diag(4)[, -2])
coded <- lapply(codings, function(coding) record("o*x + a", list(o = coding)))
writeLines(unlist(c(lapply(sides, record), coded)), file.path(out, "formulas.jsonl"))
