# Pricing motor insurance: claim frequency and pure premium. insurance.py is the same, line for line.
library(statmod)  # Run this from the project's root.

policies <- read.csv("datasets/AutoClaim.csv"); policies$CAR_USE <- factor(policies$CAR_USE, c("Private", "Commercial"))
policies$years <- 5
held <- seq_len(nrow(policies)) %% 3 == 0; train <- policies[!held, ]; test <- policies[held, ]

# Claims a year, and their relativities
factors <- "CAR_USE + AREA + MARRIED + REVOLKED + MVR_PTS"
frequency <- glm(paste("CLM_FREQ5 ~", factors, "+ offset(log(years))"), poisson, train)
frequency_relativities <- exp(cbind(estimate = coef(frequency), confint.default(frequency)))
print(frequency_relativities)

# The pure premium is the cost for a year of cover
premium <- glm(paste("CLM_AMT5 / years ~", factors), tweedie(1.5, 0), train, weights = years)
premium_relativities <- exp(cbind(estimate = coef(premium), confint.default(premium)))
print(premium_relativities)

# On the held-out third: how well does the premium rank the policies?
cost <- test$CLM_AMT5 / test$years; predicted <- predict(premium, test, type = "response")
tied <- rowsum(test$years * cbind(years = 1, observed = cost, predicted), predicted)
lorenz <- (cumsum(tied[, "observed"]) - tied[, "observed"] / 2) / sum(tied[, "observed"])
scores <- c(mean_deviance = sum(family(premium)$dev.resids(cost, predicted, test$years)) / sum(test$years),
            gini = 1 - 2 * weighted.mean(lorenz, tied[, "years"]))
print(scores)

# Lift: observed and predicted cost in fifths of the exposure, from the cheapest
fifths <- rowsum(tied, floor(5 * (cumsum(tied[, "years"]) - tied[, "years"] / 2) / sum(tied[, "years"])))
lift <- fifths[, c("observed", "predicted")] / fifths[, "years"]
png("lift.png"); matplot(lift, type = "b", pch = 1:2, xlab = "Fifth", ylab = "Cost a year"); dev.off()
