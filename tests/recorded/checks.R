# Records the answers of lmtest, AER, pROC, boot, pscl and termplot. Run it from the project's root.
load_data <- function(name) read.csv(sprintf("datasets/%s.csv", name), stringsAsFactors = TRUE)
birthwt <- load_data("birthwt"); articles <- load_data("bioChemists"); trees <- load_data("trees")
printed <- function(x) paste(capture.output(print(x)), collapse = "\n")

small <- glm(low ~ age, binomial, birthwt)
large <- glm(low ~ age + smoke + lwt, binomial, birthwt)
counts <- glm(art ~ fem + kid5 + ment, poisson, articles)
inflated <- pscl::zeroinfl(art ~ fem + ment | ment, articles, reltol = 1e-15)
fewer <- pscl::zeroinfl(art ~ ment | ment, articles, reltol = 1e-15)
dispersion <- function(...) with(AER::dispersiontest(counts, ...), c(statistic, p.value, estimate))

held_out <- seq_len(nrow(birthwt)) %% 3 == 0
trained <- glm(low ~ splines::ns(lwt, 2) + factor(race) + smoke, binomial, birthwt[!held_out, ])
y <- birthwt$low[held_out]; p <- predict(trained, birthwt[held_out, ], type = "response")
groups <- cut(p, quantile(p, 0:5 / 5), include.lowest = TRUE)
seen <- rowsum(cbind(y, 1 - y), groups); expected <- rowsum(cbind(p, 1 - p), groups)

set.seed(1)
volumes <- function(d, i) coef(glm(Volume ~ log(Girth), Gamma("log"), d[i, ]))
resampled <- boot::boot(trees, volumes, R = 199)
ends <- function(j) {
  influence <- boot::empinf(data = trees, statistic = volumes, index = j, type = "jack", stype = "i")
  found <- boot::boot.ci(resampled, 0.8, c("perc", "bca"), j, L = influence)
  c(found$percent[4:5], found$bca[4:5])
}

wrong <- function(y, p) mean(abs(y - p) > 0.5)
curved <- glm(low ~ splines::ns(lwt, 3) + smoke, binomial, birthwt)
shapes <- glm(low ~ poly(lwt, 2) + factor(race), binomial, birthwt)
parts <- lapply(termplot(shapes, se = TRUE, plot = FALSE), function(d) unname(data.matrix(d)))

jsonlite::write_json(list(
  lrtest = list(
    several = printed(lmtest::lrtest(large, small, large)),
    null = printed(lmtest::lrtest(large)),
    term = printed(lmtest::lrtest(large, "smoke")),
    inflated = unlist(lmtest::lrtest(inflated, fewer)[2, ])
  ),
  dispersion = list(
    plain = dispersion(),
    less = dispersion(trafo = 1, alternative = "less"),
    square = dispersion(trafo = 2, alternative = "two.sided"),
    root = dispersion(trafo = sqrt)
  ),
  pseudo_r2 = list(counts = pscl::pR2(counts)[4:6], binary = pscl::pR2(large)[4:6]),
  held_out = list(
    auc = as.numeric(pROC::ci.auc(y, p, direction = "<", conf.level = 0.9)),
    hosmer_lemeshow = sum((seen - expected)^2 / expected),
    scores = c(mean(binomial()$dev.resids(y, p, 1)), mean((y - p)^2))
  ),
  boot = list(
    indices = boot::boot.array(resampled, indices = TRUE) - 1,
    replicates = resampled$t,
    ends = rbind(ends(1), ends(2))
  ),
  cv = list(
    plain = boot::cv.glm(birthwt, large)$delta,
    wrong = boot::cv.glm(birthwt, large, wrong)$delta,
    curved = boot::cv.glm(birthwt, curved)$delta,
    weighted = boot::cv.glm(trees, glm(Volume ~ Girth, Gamma("log"), trees, weights = Height))$delta
  ),
  termplot = unname(parts)
), "tests/recorded/checks.json", digits = I(12), auto_unbox = TRUE)
