# Days absent from school, which are overdispersed counts. absences.py is the same, line for line.
library(MASS); library(AER); library(emmeans)

quine <- MASS::quine

# The days vary far more than a Poisson model allows
simple <- glm(Days ~ Eth * Age + Sex + Lrn, poisson, quine)
dispersion <- dispersiontest(simple)
print(dispersion)

# The negative binomial has room for that
fit <- glm.nb(Days ~ Eth * Age + Sex + Lrn, quine)
print(AIC(simple, fit))
interaction <- lrtest(update(fit, . ~ . - Eth:Age), fit)
print(interaction)

# Mean days by form within each group, and the ratio of every pair, with Tukey's adjustment
means <- emmeans(fit, ~ Age | Eth, type = "response")
print(means)
ratios <- pairs(means)
print(ratios)
ggplot2::ggsave("absences.png", plot(ratios))
