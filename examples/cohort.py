# Smoking in pregnancy and the risk of a low birth weight. cohort.R is the same, line for line.
from pandas import Categorical

from pyglm import binomial, datasets, glm

births = datasets.load("birthwt")
births["race"] = Categorical(births["race"]).rename_categories(["white", "black", "other"])
births["smoke"] = Categorical(births["smoke"]).rename_categories(["no", "yes"])

# The risk, adjusted for the mother's age, weight, race and hypertension
fit = glm("low ~ smoke + age + lwt + race + ht", births, binomial)
print(fit.summary())

# Standardized risks: if no mother smoked, and if all did
risks = fit.avg_predictions("smoke")
print(risks)

# Their difference and their ratio
difference = fit.avg_comparisons("smoke")
print(difference)
ratio = fit.avg_comparisons("smoke", comparison="ratio")
print(ratio)

# Crude and adjusted odds ratios, with age and weight in tens
table = fit.regression_table(crude=True, per={"age": 10, "lwt": 10})
print(table)
