# Days absent from school, which are overdispersed counts. absences.R is the same, line for line.
from pyglm import AIC, datasets, dispersiontest, emmeans, glm, glm_nb, lrtest, poisson

quine = datasets.load("quine")

# The days vary far more than a Poisson model allows
simple = glm("Days ~ Eth * Age + Sex + Lrn", quine, poisson)
dispersion = dispersiontest(simple)
print(dispersion)

# The negative binomial has room for that
fit = glm_nb("Days ~ Eth * Age + Sex + Lrn", quine)
print(AIC(simple, fit))
interaction = lrtest(fit.update(". ~ . - Eth:Age"), fit)
print(interaction)

# Mean days by form within each group, and the ratio of every pair, with Tukey's adjustment
means = emmeans(fit, "~ Age | Eth", type="response")
print(means)
ratios = means.pairs()
print(ratios)
ratios.plot().figure.savefig("absences.png")
