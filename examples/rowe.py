"""D. B. Rowe (Marquette University), Logistic Regression Analysis, with its three homeworks.

Run `python examples/rowe.py`. It prints the figures and saves the pictures in the working
directory.
"""

from pyglm import binomial, datasets, glm, multinom, teaching

study_hours = datasets.load("study_hours")
truth = [-5, 0.2]

grid = {"(Intercept)": (-10, 0, 0.01), "hours": (-5, 5, 0.01)}
best = teaching.grid_search("A ~ hours", study_hours, grid=grid)
wider = teaching.grid_search("A ~ hours", study_hours, grid=grid | {"(Intercept)": (-10, 10, 0.01)})
print(best, wider, sep="\n\n")

table = study_hours.assign(p=best.predict(type="response"), odds=best.predict(type="odds"))
odds_ratio = table["odds"][1] / table["odds"][0]
print(f"\n{table.round(4)}\nOdds ratio for two more hours: {odds_ratio:.4f}\n")

ascent = teaching.gradient_ascent("A ~ hours", study_hours)
newton = teaching.newton("A ~ hours", study_hours)
print(ascent, newton, sep="\n\n")

best.plot(true=truth).savefig("rowe-surface.png")
best.plot_curve(true=truth).figure.savefig("rowe-curve.png")
ascent.plot("contour", true=truth).figure.savefig("rowe-path.png")

print("\nSeveral predictors")
birthwt = datasets.load("birthwt")
several = teaching.newton("low ~ age + lwt + smoke", birthwt)
print(several)

print("\nSeveral outcomes")
outcomes = multinom("Sat ~ Infl", datasets.load("housing"), weights="Freq")
print(outcomes.predict({"Infl": ["Low", "Medium", "High"]}, type="probs").round(3))

# Most seeds give a separated sample here, and a warning: see homework 2.
print("\nHomework 1")
design, homework_truth = {"x": range(10, 61, 5)}, [-10, 0.3]
drawn = teaching.simulate("y ~ x", design, coefficients=homework_truth, seed=1)
homework_grid = {"(Intercept)": (-20, 0, 0.01), "x": (0, 1, 0.001)}
searched = teaching.grid_search("y ~ x", drawn, grid=homework_grid)
climbed = teaching.gradient_ascent("y ~ x", drawn)
print(drawn["y"].tolist(), searched, climbed, sep="\n")
searched.plot(true=homework_truth).savefig("rowe-homework-surface.png")
climbed.plot_curve(true=homework_truth).figure.savefig("rowe-homework-curve.png")

print("\nHomework 2")
study = teaching.sampling_study(
    "y ~ x", design, coefficients=homework_truth, replicates=10_000, seed=1
)
print(study)
study.plot().savefig("rowe-study.png")

# Your own data has no known truth, so its estimates stand in for one.
print("\nHomework 3")
formula = "low ~ lwt + smoke"
own_grid = {"(Intercept)": (-2, 3, 0.02), "lwt": (-0.03, 0.01, 0.0002), "smoke": (0, 1.5, 0.02)}
own_search = teaching.grid_search(formula, birthwt, grid=own_grid)
own_climb = teaching.gradient_ascent(formula, birthwt)
own_study = teaching.sampling_study(formula, birthwt, coefficients=own_climb.coefficients, seed=1)
own_fit = glm(formula, birthwt, family=binomial)
print(own_search, own_climb, own_study, sep="\n")
print("Standard errors from glm():", own_fit.standard_errors.round(4).tolist())
own_climb.plot(over=["lwt", "smoke"]).savefig("rowe-own-surface.png")
own_fit.plot_curve("lwt", by="smoke").figure.savefig("rowe-own-curve.png")
own_study.plot("lwt").savefig("rowe-own-study.png")
