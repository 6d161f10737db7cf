# Hosmer and Lemeshow's low birth weight study in R. birthwt.py is the same, line for line.
library(MASS); library(car); library(pROC)
bw <- birthwt
bw$race <- factor(bw$race, labels = c("white", "black", "other"))

# Fit
full <- glm(low ~ age + lwt + race + smoke + I(ptl > 0) + ht + ui + ftv, binomial, bw)
print(Anova(full))

# Select
fit <- step(full, trace = 0)
print(summary(fit), show.residuals = TRUE)

# Test
print(anova(fit, full))
print(drop1(fit, test = "Chisq"))
print(add1(fit, ~ . + lwt:smoke + smoke:ui + I(lwt^2), test = "Chisq"))
print(linearHypothesis(fit, "raceblack = raceother"))

# Diagnose
group <- cut(fitted(fit), quantile(fitted(fit), 0:10 / 10), include.lowest = TRUE)
observed <- rowsum(cbind(1 - fit$y, fit$y), group)
expected <- rowsum(cbind(1 - fitted(fit), fitted(fit)), group)
cat("Hosmer-Lemeshow:", round(sum((observed - expected)^2 / expected), 3), "\n")
cat("AUC:", round(auc(fit$y, fitted(fit), quiet = TRUE), 3), "\n")
cat("Largest GVIF:", round(max(vif(fit)[, "GVIF"]), 3), "\n")
cat("Largest Cook's distance:", round(max(cooks.distance(fit)), 3), "\n")

# Report
print(round(exp(cbind(estimate = coef(fit), confint(fit))), 3))
