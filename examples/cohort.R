# Smoking in pregnancy and the risk of a low birth weight. cohort.py is the same, line for line.
library(marginaleffects)

births <- MASS::birthwt
births$race <- factor(births$race, labels = c("white", "black", "other"))
births$smoke <- factor(births$smoke, labels = c("no", "yes"))

# The risk, adjusted for the mother's age, weight, race and hypertension
fit <- glm(low ~ smoke + age + lwt + race + ht, binomial, births)
print(summary(fit))

# Standardized risks: if no mother smoked, and if all did
risks <- avg_predictions(fit, variables = "smoke", type = "response")
print(risks)

# Their difference and their ratio
difference <- avg_comparisons(fit, variables = "smoke")
print(difference)
ratio <- avg_comparisons(fit, variables = "smoke", comparison = "lnratioavg", transform = exp)
print(ratio)

# Crude and adjusted odds ratios, with age and weight in tens
ratios <- function(model) exp(cbind(OR = coef(model), confint(model)))[-1, , drop = FALSE]
tens <- update(fit, data = transform(births, age = age / 10, lwt = lwt / 10))
crude <- lapply(labels(terms(fit)), function(term) ratios(update(tens, paste(". ~", term))))
table <- cbind(do.call(rbind, crude), ratios(tens))
print(round(table, 2))
