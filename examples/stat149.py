"""Statistics 149 (Spring 2006), Logistic Regression, Part I: low birth weight and mother's age.

Run `python examples/stat149.py`. It prints the figures and saves the pictures in the
working directory.
"""

import matplotlib.pyplot as plt
import numpy as np

from pyglm import binomial, datasets, gaussian, glm, model_matrix, teaching

birthwt = datasets.load("birthwt")
fit = glm("low ~ age", birthwt, family=binomial)
print(fit.summary())

standard_errors = np.sqrt(np.diag(fit.vcov()))
wald = fit.confint(method="wald")
odds_factor = fit.odds_ratios().loc["age", "estimate"]
print("Coefficients:", fit.coefficients.round(8).tolist())
print("Standard errors:", standard_errors.round(8).tolist())
print(f"Wald intervals:\n{wald.round(7).to_string(float_format='{:.7f}'.format)}")
print(f"One more year multiplies the odds by {odds_factor:.2f}")

# The data and the curve for ages 14 to 45, alone and on the three scales.
fit.plot_curve("age").figure.savefig("birthwt.png")
figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
for scale, ax in zip(["link", "odds", "response"], panels, strict=True):
    fit.plot_curve("age", scale=scale, ax=ax)
figure.savefig("stat149-scales.png")

# Five more years do the same to the log odds and the odds at any age, but not to the probability.
changes = {age: fit.effect("age", 5, at={"age": age})["estimate"] for age in (15, 25, 35)}
for age, change in changes.items():
    print(f"From {age} to {age + 5}:", change.round(4).to_dict())

# The curve is steepest at a probability of one half. That is at age 7.5, outside the data.
ages = np.arange(-30, 46.0)
probability = fit.predict({"age": ages}, type="response").to_numpy()
steepest = probability[np.abs(np.gradient(probability)).argmax()]
print(f"The probability changes fastest where it is {steepest:.2f}")

# With an interaction, the odds multiply by exp(D (b1 + b12 x2)).
both = fit.update(". ~ age * lwt")
b = both.coefficients
by_effect = both.effect("age", 5, at={"lwt": 120}).loc["ratio", "estimate"]
by_formula = np.exp(5 * (b["age"] + b["age:lwt"] * 120))
print(
    f"Five years at 120 lb multiply the odds by {by_effect:.4f}; the formula gives {by_formula:.4f}"
)

# The score is zero at the estimate, and the inverse information is the covariance.
log_lik = teaching.likelihood("low ~ age", birthwt)
score = log_lik.score(fit.coefficients)
inverse_information = np.linalg.inv(log_lik.information(fit.coefficients))
print(f"Largest score at the estimate: {score.abs().max():.5f}")
print("Inverse information:", inverse_information.round(4).tolist())
print("Covariance:         ", fit.vcov().to_numpy().round(4).tolist())

# The Gaussian estimate is least squares, and a straight line in p leaves [0, 1].
line = glm("low ~ age", birthwt, family=gaussian)
least_squares = np.linalg.lstsq(model_matrix("~ age", birthwt), birthwt["low"], rcond=None)[0]
at_sixty = line.predict({"age": [60]}).iloc[0]
print("Gaussian estimate:", line.coefficients.round(6).tolist())
print("Least squares:    ", least_squares.round(6).tolist())
print(f"The straight line's probability at age 60: {at_sixty:.3f}")
