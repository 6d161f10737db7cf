# Hosmer and Lemeshow's low birth weight study in pyglm. birthwt.R is the same, line for line.
from pyglm import anova, binomial, datasets, glm

bw = datasets.load("birthwt")
bw["race"] = bw["race"].astype("category").cat.rename_categories(["white", "black", "other"])

# Fit
full = glm("low ~ age + lwt + race + smoke + I(ptl > 0) + ht + ui + ftv", bw, binomial)
print(full.anova(type=2))

# Select
fit = full.step()
print(fit.summary())

# Test
print(anova(fit, full))
print(fit.drop1(test="Chisq"))
print(fit.add1("~ . + lwt:smoke + smoke:ui + I(lwt^2)", test="Chisq"))
print(fit.linear_hypothesis("raceblack = raceother"))

# Diagnose
print("Hosmer-Lemeshow:", round(fit.hosmer_lemeshow().statistic, 3))
print("AUC:", round(fit.roc().auc, 3))
print("Largest GVIF:", round(fit.vif()["GVIF"].max(), 3))
print("Largest Cook's distance:", round(fit.cooks_distance().max(), 3))

# Report
print(fit.odds_ratios()[["estimate", "lower", "upper"]].round(3))
