# Writes the .rds files of tests/test_cli_formats.py and records R's fits. In this folder:
#   LANG=en_US.UTF-8 Rscript files.R
library(jsonlite)
set.seed(1)
n <- 40
pick <- function(values) sample(rep_len(values, n))
d <- data.frame(
  y = round(rnorm(n), 2),
  count = pick(c(1:6, NA)),
  dose = factor(pick(c("none", "low", "élevé", NA)), c("none", "low", "unused", "élevé")),
  grade = ordered(pick(c("poor", "fair", "good")), c("poor", "fair", "good")),
  answer = addNA(factor(pick(c("yes", "no", NA)))),
  town = pick(c("b", "a", "NA", NA)),
  smoker = pick(c(TRUE, FALSE, TRUE, NA)),
  day = as.Date("2024-01-01") + pick(c(0:8, NA)),
  at = as.POSIXct("2024-01-01 22:30", "America/New_York") + 36000 * pick(c(0:8, NA)),
  stay = as.difftime(pick(1:9), units = "weeks"),
  row.names = paste0("r", 1:n)
)
d$scaled <- scale(runif(n))
d$pair <- cbind(1:n, n:1)
d$notes <- I(as.list(1:n))
d$summed <- C(factor(pick(1:3)), sum)
class(d) <- c("tbl_df", "tbl", "data.frame")
saveRDS(d, "files.rds")
saveRDS(list(y = 1:3), "files_list.rds")

formulas <- paste("y ~", c(
  "count", "dose", "grade", "answer", "town", "smoker", "day", "at", "stay", "scaled"
))
fits <- lapply(formulas, function(formula) {
  fit <- glm(as.formula(formula), data = as.data.frame(d))
  list(nobs = nobs(fit), coefficients = as.list(coef(fit)))
})
write_json(setNames(fits, formulas), "files.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
