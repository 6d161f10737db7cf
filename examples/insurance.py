# Pricing motor insurance: claim frequency and pure premium. insurance.R is the same, line for line.
from pyglm import datasets, glm, poisson, tweedie

policies = datasets.load("AutoClaim")
policies["years"] = 5
train, test = policies[policies.index % 3 != 2], policies[policies.index % 3 == 2]

# Claims a year, and their relativities
factors = "CAR_USE + AREA + MARRIED + REVOLKED + MVR_PTS"
frequency = glm(f"CLM_FREQ5 ~ {factors} + offset(log(years))", train, poisson)
frequency_relativities = frequency.rate_ratios(method="wald")
print(frequency_relativities)

# The pure premium is the cost for a year of cover
premium = glm(f"CLM_AMT5 / years ~ {factors}", train, tweedie(1.5, 0), weights="years")
premium_relativities = premium.rate_ratios(method="wald")
print(premium_relativities)

# On the held-out third: how well does the premium rank the policies?
scores = premium.score(test)
print(scores)

# Lift: observed and predicted cost in fifths of the exposure, from the cheapest
lift = premium.plot_lift(test, g=5)
lift.figure.savefig("lift.png")
