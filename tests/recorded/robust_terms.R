# Records fixest's Wald tests and emmeans of transformed responses and nested factors:
# Rscript tests/recorded/robust_terms.R
suppressMessages({library(fixest); library(emmeans)})
d <- subset(as.data.frame(ChickWeight), as.integer(as.character(Chick)) %% 5 == 0)
rownames(d) <- NULL
d$Chick <- as.character(d$Chick)
d$stage <- c("a", "b", "c")[d$Time %% 3 + 1]
tested <- function(fit, terms) unlist(wald(fit, terms, print = FALSE)[c("df2", "stat", "p")])
walds <- list()
for (fitter in c("feols", "fepois")) for (errors in c("cluster", "hetero")) {
  fit <- function(formula) get(fitter)(formula, d, vcov = if (errors == "hetero") errors else ~Diet)
  whole <- fit(weight ~ Time + stage | Chick)
  walds[[paste(fitter, errors)]] <- list(
    stage = tested(whole, "stage"), Time = tested(whole, "Time"),
    alone = tested(fit(weight ~ Time | Chick), "Time")
  )
}
logit <- qlogis
looms <- transform(warpbreaks, p = breaks / 100)
responses <- c("logit(p)", "scale(breaks)", "scale(breaks, scale = FALSE)", "exp(p)", "log1p(breaks)",
               "log(breaks + 2)", "2 * sqrt(breaks)", "2 * log(breaks)", "asin(sqrt(p))", "log(2 * p)")
means <- sapply(responses, simplify = FALSE, function(response) {
  fit <- lm(as.formula(paste(response, "~ tension")), looms)
  found <- suppressWarnings(emmeans(fit, ~tension, type = "response"))
  list(means = unname(as.matrix(as.data.frame(found)[c(2, 3, 5, 6)])), pairs = as.data.frame(pairs(found))[[2]])
})
looms <- transform(warpbreaks[-(1:3), ], grade = ifelse(tension == "L", "one", "two"))
nested <- sapply(c("grade + tension + wool", "grade / tension + wool"), simplify = FALSE, function(terms) {
  fit <- lm(as.formula(paste("breaks ~", terms)), looms)
  sapply(c("grade", "wool", "tension", "1"), simplify = FALSE, function(by) {
    found <- as.data.frame(suppressMessages(emmeans(fit, as.formula(paste("~", by)))))
    unname(as.matrix(found[c("emmean", "SE")]))
  })
})
jsonlite::write_json(list(nested = nested, data = d[c("weight", "Time", "stage", "Chick", "Diet")], wald = walds, means = means),
                     "tests/recorded/robust_terms.json", digits = 12, dataframe = "columns")
