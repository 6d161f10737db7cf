# Records the key numbers of the R scripts in examples/. Run it from the project's root.
run <- function(name) {
  script <- new.env()
  sys.source(file.path("examples", name), script)
  script
}
ends <- function(x) cbind(x$estimate, x$conf.low, x$conf.high)
cohort <- run("cohort.R")
absences <- run("absences.R")
insurance <- run("insurance.R")
unlink(c("absences.png", "lift.png"))

answers <- list(
  cohort = with(cohort, list(
    risks = ends(risks), difference = ends(difference), ratio = ends(ratio), table = table)),
  absences = with(absences, list(
    dispersion = c(dispersion$estimate, dispersion$statistic), aic = AIC(simple, fit)$AIC,
    interaction = unlist(interaction[2, ]),
    means = as.matrix(summary(means)[c("response", "asymp.LCL", "asymp.UCL")]),
    ratios = as.matrix(summary(ratios)[c("ratio", "SE", "p.value")]))),
  insurance = mget(c("frequency_relativities", "premium_relativities", "scores", "lift"), insurance)
)
jsonlite::write_json(answers, "tests/recorded/analyses.json", digits = NA)
